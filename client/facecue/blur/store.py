"""The plans and corrections of one folder of blurred copies, which are kept outside it."""

import hashlib
import json
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from facecue.blur import corrections
from facecue.blur.corrections import Corrections
from facecue.blur.covers import Covers
from facecue.blur.plan import Plan
from facecue.state import key_for
from facecue_common.atomic import atomically
from facecue_common.errors import InputError


@dataclass(frozen=True)
class Corrected:
    """A plan as it is stored, with the corrections for its original."""

    plan: Plan
    #: Differs for any two plans.
    search: str
    corrections: Corrections

    @cached_property
    def covers(self) -> Covers:
        tracks = self.corrections.applied_to(self.plan.tracks, self.search)
        return Covers(replace(self.plan, tracks=tracks), self.corrections.drawn)

    @property
    def is_changed(self) -> bool:
        return bool(self.corrections.tracks or self.corrections.drawn)

    @property
    def version(self) -> str:
        """Differs whenever the copy would."""
        decided = {name: track.hidden for name, (track, _) in self.corrections.tracks.items()}
        return _digest(json.dumps([self.search, decided, self.corrections.drawn]).encode())

    def facts(self, source: str) -> dict[str, Any]:
        """What the folder's record holds about a copy that has been rendered from this."""
        return {"source": source, "plan": key_of(self.plan), "version": self.version}


class PlanStore:
    def __init__(self, private_folder: Path) -> None:
        self.folder = private_folder / "plans"

    def paths(self, key: str) -> tuple[Path, Path]:
        """Of a plan, and of its corrections."""
        return self.folder / f"{key}.json", self.folder / f"{key}.corrections"

    def corrected(self, plan: Plan) -> Corrected:
        """A new plan, with the corrections that were made to earlier ones."""
        log = self.paths(key_of(plan))[1]
        return Corrected(plan, _digest(plan.to_json()), Corrections.read(log))

    def save(self, plan: Plan) -> None:
        with atomically(self.paths(key_of(plan))[0]) as draft:
            draft.write_bytes(plan.to_json())

    def load(self, key: str) -> Corrected:
        path, log = self.paths(key)
        try:
            content = path.read_bytes()
        except OSError as error:
            raise InputError(f"can't read the plan {path}: {error.strerror}") from error
        return Corrected(_parsed(content, path), _digest(content), Corrections.read(log))

    def correct(self, key: str, edit: dict[str, Any]) -> None:
        corrections.append(self.paths(key)[1], edit)


def key_of(plan: Plan) -> str:
    """The same for every search of one original, for as long as its content is the same."""
    return key_for([plan.original.path, plan.original.checksum])


#: An edit changes the corrections alone, and the plan of a long video is slow to read.
_parsed = lru_cache(2)(Plan.from_json)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
