"""Which of a set's classes hold faces."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from facecue_common.errors import InputError


@dataclass(frozen=True)
class Classes:
    """A set's classes, each under the number that its labels use."""

    names: Mapping[str, str]
    used: Collection[str]

    def called(self, name: str) -> set[str]:
        """The classes with this name in any case or, failing that, with this number."""
        folded = name.strip().casefold()
        named = {key for key, own in self.names.items() if own.strip().casefold() == folded}
        return named or {folded} & {*self.names, *self.used}

    def kept(self, wanted: Collection[str], where: Path) -> dict[str, bool]:
        """The used classes to keep, each with whether its boxes are only to be ignored.

        Faces are in the `wanted` classes, and in one called "face" or else the only one in use.
        A class such as "face mask" may or may not hold faces, so its boxes are ignored.
        """
        words = {key: re.findall(r"[a-z]+", name.lower()) for key, name in self.names.items()}
        chosen = {key for name in wanted for key in self.called(name)}
        plain = {key for key in words if " ".join(words[key]) in ("face", "faces", "human face")}
        if not chosen and not plain and len(self.used) == 1:
            return dict.fromkeys(self.used, False)
        if not chosen and self.used and plain.isdisjoint(self.used):
            listed = ", ".join(sorted(self.names.get(key, key) for key in self.used))
            raise InputError(
                f'{where} has boxes of {listed}, and none is named "face": '
                "name each class that holds faces with --face-class"
            )
        if self.names and (unnamed := sorted(set(self.used) - set(self.names))):
            raise InputError(f"{where} uses class {unnamed[0]}, which is not among its classes")
        faces = chosen | plain
        return {
            key: key not in faces
            for key in self.used
            if key in faces or {"face", "faces"} & set(words.get(key, ()))
        }
