"""Read the values of a TOML table, naming the key of any that is wrong.

No message repeats a string, which may be a secret.
"""

import contextlib
import difflib
import json
import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

from facecue_common.errors import FacecueError, SettingError

Value = TypeVar("Value")
_KINDS: dict[type, str] = {
    str: "text in quotes",
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    list: "a list in square brackets",
    dict: "a table",
}
_SECRET = re.compile(r"\$\{([^}]*)\}")
#: What comes before and after a secret that is a URL's user or password.
_BEFORE_LOGIN, _AFTER_LOGIN = re.compile(r"\w+://[^/@]*"), re.compile(r"[^/]*@.*")
_BARE_KEY = re.compile(r"[A-Za-z0-9_-]+")


class WrongKeyError(SettingError):
    """Its message starts with the key."""


class Table:
    """A getter gives `None` for a key that is not there. Paths are relative to `folder`."""

    def __init__(self, values: Mapping[str, Any], folder: Path, path: str = "") -> None:
        self._values, self.folder, self._path = values, folder, path

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def allow(self, keys: Iterable[str]) -> None:
        keys = list(keys)
        for key in self._values:
            if key not in keys:
                near = difflib.get_close_matches(key.lower(), keys, 1, 0.7)
                hint = f"did you mean {near[0]}?" if near else f"here there are {', '.join(keys)}"
                raise self.wrong(key, f"no such setting; {hint}")

    def wrong(self, key: str, cause: object) -> WrongKeyError:
        return WrongKeyError(f"{self._path_of(key)}: {cause}")

    @contextlib.contextmanager
    def blaming(self, key: str) -> Iterator[None]:
        try:
            yield
        except WrongKeyError:
            raise
        except FacecueError as error:
            raise self.wrong(key, error) from None
        except OSError as error:
            raise self.wrong(key, error.strerror or error) from None

    def get(self, key: str, kind: type[Value]) -> Value | None:
        value: Any = self._values.get(key)
        if value is None:
            return None
        if type(value) is not kind and (type(value), kind) != (int, float):
            found = _KINDS.get(type(value), "a date or a time")
            raise self.wrong(key, f"must be {_KINDS[kind]}, not {found}")
        return self._with_secrets(key, value) if kind is str else value

    def text(self, key: str) -> str | None:
        """Text, for which a whole number will do."""
        value = self._values.get(key)
        return str(value) if type(value) is int else self.get(key, str)

    def required(self, key: str) -> str:
        if not (value := (self.text(key) or "").strip()):
            raise self.wrong(key, "is missing")
        return value

    def numbers(self, **ranges: tuple[float, float]) -> dict[str, float]:
        """Those of these keys that are there, each within its least and greatest value."""
        found = {key: value for key in ranges if (value := self.get(key, float)) is not None}
        for key, value in found.items():
            least, most = ranges[key]
            if not least <= value <= most:
                span = f"at least {least:g}" if most == math.inf else f"from {least:g} to {most:g}"
                raise self.wrong(key, f"must be {span}, not {value:g}")
        return found

    def choices(self, key: str, allowed: Iterable[str]) -> list[str] | None:
        chosen, allowed = self.get(key, list), list(allowed)
        if any(choice not in allowed for choice in chosen or ()):
            raise self.wrong(key, f"may list only: {', '.join(allowed) or 'nothing'}")
        return chosen

    def path(self, key: str) -> Path | None:
        name = self.get(key, str)
        return None if name is None else self.resolve(name)

    def resolve(self, name: str) -> Path:
        return self.folder / os.path.expanduser(name)  # noqa: PTH111, for it never raises.

    def table(self, key: str) -> "Table":
        return Table(self.get(key, dict) or {}, self.folder, self._path_of(key))

    def tables(self, key: str) -> list["Table"]:
        listed = self._values.get(key, [])
        if not isinstance(listed, list) or not all(isinstance(each, dict) for each in listed):
            raise self.wrong(key, f"each must start with [[{key}]], in double brackets")
        path = self._path_of(key)
        return [Table(each, self.folder, f"{path}[{n}]") for n, each in enumerate(listed, 1)]

    def _path_of(self, key: str) -> str:
        shown = key if _BARE_KEY.fullmatch(key) else json.dumps(key, ensure_ascii=False)
        return f"{self._path}.{shown}" if self._path else shown

    def _with_secrets(self, key: str, text: str) -> Any:
        def secret(found: re.Match[str]) -> str:
            if (name := found[1]).startswith("file:"):
                path = self.resolve(name.removeprefix("file:"))
                try:
                    value = path.read_text("utf-8-sig").rstrip("\r\n")
                except (OSError, ValueError) as error:
                    cause = getattr(error, "strerror", "it is not UTF-8 text")
                    raise self.wrong(key, f"can't read {path}: {cause}") from None
            elif name in os.environ:
                value = os.environ[name]
            else:
                raise self.wrong(key, f"the environment variable {name} is not set")
            before, after = text[: found.start()], text[found.end() :]
            before, after = _SECRET.sub("", before), _SECRET.sub("", after)
            is_login = _BEFORE_LOGIN.fullmatch(before) and _AFTER_LOGIN.fullmatch(after)
            return quote(value, safe="") if is_login else value

        if "\0" in (text := _SECRET.sub(secret, text)):
            raise self.wrong(key, "must not hold a NUL character")
        return text
