"""The one exception tree: everything that facecue raises on purpose is a `FacecueError`."""


class FacecueError(Exception):
    """A failure whose message names its cause."""


class InputError(FacecueError, ValueError):
    """A picture, video or label file can't be used."""


class SettingError(FacecueError, ValueError):
    """An option has a value that can't be used."""


class ModelError(FacecueError):
    """A model is missing, damaged or newer than this program."""


class ServerError(FacecueError):
    """The attention server can't be started or reached, or it refused a request."""
