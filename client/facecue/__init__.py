"""Face detection for cameras, video and photos on plain CPUs."""

from facecue.detector import Detector
from facecue.face import Face
from facecue.link.base import Server
from facecue_common.errors import FacecueError, InputError, ModelError, ServerError, SettingError

__all__ = [
    "Detector",
    "Face",
    "FacecueError",
    "InputError",
    "ModelError",
    "Server",
    "ServerError",
    "SettingError",
]
