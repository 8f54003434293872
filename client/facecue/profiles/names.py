"""The profiles by name."""

from importlib import import_module

from facecue.profiles.base import Profile
from facecue_common.errors import SettingError
from facecue_common.extras import require_extra

#: Imported on first use, so that no run pays for a profile that it does not use.
PROFILES = {"fast": "FastProfile", "thesis": "ThesisProfile", "multiview": "MultiviewProfile"}
_FROM_PAPERS = ("thesis", "multiview")


def profile_class(name: str) -> type[Profile]:
    if name not in PROFILES:
        raise SettingError(f"unknown profile {name!r}; choose from {', '.join(PROFILES)}")
    if name in _FROM_PAPERS:
        require_extra("papers", f"the {name} profile")
    found: type[Profile] = getattr(import_module(f"{__package__}.{name}"), PROFILES[name])
    return found
