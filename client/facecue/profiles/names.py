"""The profiles by name."""

from importlib import import_module

from facecue.profiles.base import Profile
from facecue_common.errors import SettingError

#: Imported on first use, so that no run pays for a profile that it does not use.
PROFILES = {"fast": "FastProfile", "thesis": "ThesisProfile", "multiview": "MultiviewProfile"}


def profile_class(name: str) -> type[Profile]:
    if name not in PROFILES:
        raise SettingError(f"unknown profile {name!r}; choose from {', '.join(PROFILES)}")
    found: type[Profile] = getattr(import_module(f"{__package__}.{name}"), PROFILES[name])
    return found
