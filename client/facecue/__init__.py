"""Face detection for cameras, video and photos on plain CPUs."""

from importlib import import_module
from typing import TYPE_CHECKING

from facecue.alignment import align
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
    "align",
    "draw",
    "hide",
]

#: Imported on first use, so that a program that only detects starts no later for them.
_LAZY = {"draw": ("facecue.drawing", "annotate"), "hide": ("facecue.blur.hiding", "hide")}

if TYPE_CHECKING:
    from facecue.blur.hiding import hide
    from facecue.drawing import annotate as draw
else:

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module, original = _LAZY[name]
        return getattr(import_module(module), original)

    def __dir__() -> list[str]:
        return [*globals(), *_LAZY]
