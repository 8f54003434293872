"""A folder of blurred copies, as a person checks and corrects it."""

import math
import os
import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from facecue.blur.corrections import Corrections, Drawn
from facecue.blur.doubts import expected_showing
from facecue.blur.notes import not_copied
from facecue.blur.render import render
from facecue.blur.store import Corrected, PlanStore
from facecue.sinks.drafts import DRAFTS
from facecue.sinks.outputs import open_outputs
from facecue.sinks.record import Entry, OutputRecord
from facecue.sinks.separation import is_blurred
from facecue.state import key_for
from facecue_common.atomic import writing
from facecue_common.errors import InputError, SettingError

#: Plans that stay in memory: the one in view, and those being saved or listed.
_OPEN_PLANS = 4


@dataclass(frozen=True)
class Copy:
    """One file in the folder."""

    name: str
    #: That of its plan and corrections. A file without a plan can still be ticked off.
    key: str
    source: str = ""
    #: The chance that a face shows that is not meant to, if there is a plan to tell.
    risk: float | None = None
    #: Why it can't be corrected, if it can't.
    locked: str = ""
    checked: bool = False
    #: Whether it has corrections that the file does not show yet.
    unsaved: bool = False
    whole: bool = True


class Review:
    """Threads can share it. The folder is touched only while copies are being saved."""

    def __init__(self, folder: Path) -> None:
        if not (folder.is_dir() and is_blurred(folder.resolve())):
            raise SettingError(
                f"{folder} is not a folder that `facecue detect --blur --out` has filled on this "
                "machine"
            )
        with open_outputs(folder, [], blurred=True) as outputs:
            self.folder, self._record_path = outputs.folder, outputs.record.path
        self._store, self._entries = PlanStore(self._record_path.parent), dict[str, Entry]()
        self._load = lru_cache(_OPEN_PLANS)(lambda key, _: self._store.load(key))
        self._summaries: dict[str, tuple[object, Any]] = {}
        self._editing, self._saving = threading.Lock(), threading.Lock()
        #: Once this is set, a copy that is being saved stays as it was.
        self.stop = threading.Event()
        self._read()

    def copies(self) -> list[Copy]:
        """Every file in the folder: the unknown, then those likeliest to show a face."""
        self._read()
        copies = [self.copy(name) for name in _files_in(self.folder)]
        return sorted(copies, key=lambda c: (c.checked, -(2 if c.risk is None else c.risk), c.name))

    def not_copied(self) -> list[tuple[str, str, str]]:
        """The name of each original without a copy, `failed` or `skipped`, and the cause."""
        return sorted(not_copied(self._read()), key=lambda each: each[1])

    def copy(self, name: str) -> Copy:
        path, entry = self.folder / name, self._entries.get(name)
        if not entry:
            return self._unplanned(
                name, "facecue did not make this file, so nothing in it is hidden"
            )
        if not entry.matches(path):
            return self._unplanned(name, "it has been changed since facecue wrote it")
        if not (entry.facts and (key := entry.facts.get("plan"))):
            return self._unplanned(name, "an earlier facecue made it: blur the original again")
        try:
            risk, checked, version, original = self._summary(key)
        except InputError as error:
            return self._unplanned(name, str(error))
        unsaved = version != entry.facts["version"]
        copy = Copy(name, key, entry.facts["source"], risk, "", checked, unsaved, entry.whole)
        try:
            original.check(thorough=False)
        except InputError as error:
            return replace(copy, locked=str(error))
        return copy

    def corrected(self, copy: Copy) -> Corrected:
        return self._load(copy.key, self._stamp(copy.key))

    def plan_path(self, copy: Copy) -> Path:
        return self._store.paths(copy.key)[0]

    def decide(self, name: str, track: str, hidden: bool) -> None:
        """Hide a whole track, or leave it showing."""
        with self._editing:
            corrected = self.corrected(copy := self._editable(name))
            found = [each for each in corrected.covers.plan.tracks if each.name == track]
            if not found:
                raise InputError("that file has been searched again: reload the page")
            # A track that an earlier search found goes on standing for this one's.
            search = corrected.corrections.tracks.get(track, (None, corrected.search))[1]
            edit = {"hidden": hidden, "search": search, "sightings": found[0].sightings}
            self._store.correct(copy.key, edit)

    def draw(self, name: str, box_name: str, box: Drawn | None) -> None:
        """Add or change a box or, with `None`, take it away."""
        with self._editing:
            frames = self.corrected(copy := self._editable(name)).plan.frames
            if box and not (
                0 <= box.left < box.right <= 1
                and 0 <= box.top < box.bottom <= 1
                and 0 <= box.first <= box.last < frames
            ):
                raise InputError("a box must have an area, and lie within the file's frames")
            self._store.correct(copy.key, {"name": box_name, "box": box})

    def tick(self, name: str, checked: bool) -> None:
        with self._editing:
            copy = self.copy(name)
            search = copy.key if copy.risk is None else self.corrected(copy).search
            self._store.correct(copy.key, {"checked": search * checked})

    def undo(self, name: str) -> None:
        with self._editing:
            self._store.correct(self.copy(name).key, {"undo": True})

    def save(self, only: str | None = None) -> Iterator[tuple[str, str]]:
        """Render the copies whose plans have changed. Gives each one's name, and any failure."""
        with self._saving:
            self._read()
            names = [only] if only else [n for n in self._entries if (self.folder / n).exists()]
            for copy in map(self.copy, names):
                if copy.unsaved:
                    try:
                        self._render(copy)
                    except InputError as error:
                        yield copy.name, str(error)
                    else:
                        yield copy.name, ""

    def _render(self, copy: Copy) -> None:
        corrected = self.corrected(copy)
        with open_outputs(self.folder, [], blurred=True) as outputs:
            with writing(self.folder / copy.name):
                rendered = render(corrected.covers, outputs.drafts.path(copy.name), stop=self.stop)
            if self.stop.is_set():
                raise InputError("saving was stopped")
            outputs.renew(copy.name, corrected.facts(copy.source), rendered.whole)
            self._entries[copy.name] = outputs.record.entries[copy.name]

    def _editable(self, name: str) -> Copy:
        if (copy := self.copy(name)).locked:
            raise InputError(f"{name} can't be corrected: {copy.locked}")
        return copy

    def _unplanned(self, name: str, why: str) -> Copy:
        key = key_for([name, _stamp(self.folder / name)])
        checked = bool(Corrections.read(self._store.paths(key)[1]).checked)
        return Copy(name, key, locked=why, checked=checked)

    def _summary(self, key: str) -> Any:
        """What the list needs of a plan, which is too large to keep for every file."""
        stamp = self._stamp(key)
        if self._summaries.get(key, (None,))[0] != stamp:
            corrected = self._load(key, stamp)
            risk = 1 - math.exp(-expected_showing(corrected.covers.plan))
            checked = corrected.corrections.checked == corrected.search
            self._summaries[key] = (
                stamp,
                (risk, checked, corrected.version, corrected.plan.original),
            )
        return self._summaries[key][1]

    def _stamp(self, key: str) -> object:
        return tuple(map(_stamp, self._store.paths(key)))

    def _read(self) -> OutputRecord:
        record = OutputRecord(self._record_path, self.folder).read()
        self._entries = record.entries
        return record


def _stamp(path: Path) -> tuple[int, ...]:
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_size, status.st_mtime_ns, status.st_ino


def _files_in(folder: Path) -> Iterator[str]:
    for below, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not DRAFTS.fullmatch(name)]
        inside = Path(below).relative_to(folder)
        yield from ((inside / name).as_posix() for name in files if name != ".DS_Store")
