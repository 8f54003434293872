"""The profiles by name."""

from importlib import import_module

from facecue.profiles.base import Profile
from facecue_common.errors import SettingError
from facecue_common.extras import require_extra
from facecue_common.model_files import Model

#: Imported on first use, so that no run pays for a profile that it does not use.
PROFILES = {
    "fast": "neural.NeuralProfile",
    "accurate": "neural.NeuralProfile",
    "thesis": "thesis.ThesisProfile",
    "multiview": "multiview.MultiviewProfile",
}
_FROM_PAPERS = ("thesis", "multiview")


def profile_class(name: str) -> type[Profile]:
    if name not in PROFILES:
        raise SettingError(f"unknown profile {name!r}; choose from {', '.join(PROFILES)}")
    if name in _FROM_PAPERS:
        require_extra("papers", f"the {name} profile")
    return _imported(PROFILES[name])


def profile_for(model: Model) -> type[Profile]:
    if model.profile == "fast" and "filters" in model.parts:
        return _imported("format1.Format1Profile")
    return profile_class(model.profile)


def _imported(path: str) -> type[Profile]:
    module, name = path.split(".")
    found: type[Profile] = getattr(import_module(f"{__package__}.{module}"), name)
    return found
