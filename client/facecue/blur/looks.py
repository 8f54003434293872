"""The settings of a blurred copy."""

from dataclasses import dataclass

from facecue_common.errors import SettingError

STYLES = ("blur", "mosaic", "solid")
_SMALLEST, _LARGEST = 0.5, 4


@dataclass(frozen=True)
class Look:
    style: str = "blur"
    #: Scales every face's cover.
    size: float = 1
    #: Whether a video's copy leaves out the sound.
    mute: bool = False

    def __post_init__(self) -> None:
        if self.style not in STYLES:
            raise SettingError(f"the look must be one of {', '.join(STYLES)}, not {self.style!r}")
        if not _SMALLEST <= self.size <= _LARGEST:
            raise SettingError(
                f"a cover's size must be from {_SMALLEST} to {_LARGEST}, not {self.size}"
            )
