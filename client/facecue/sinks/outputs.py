"""A folder that runs write in, without ever losing a file that is there."""

import contextlib
import hashlib
import itertools
import logging
import os
import zlib
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path, PurePath, PurePosixPath
from typing import Any

from facecue.sinks import separation
from facecue.sinks.drafts import Drafts, drafts_in, sweep
from facecue.sinks.record import RECORD, Entry, OutputRecord
from facecue.source import Kind, Source
from facecue.state import key_for
from facecue_common.atomic import writing
from facecue_common.errors import InputError, SettingError

#: File systems allow a name 255 bytes; the rest is room for a tag, a number and a suffix.
_LONGEST_STEM = 220
#: Blurred copies of these are PNG, so that a drawing or a scan stays crisp.
_LOSSLESS = {".png", ".apng", ".gif", ".bmp", ".dib", ".tif", ".tiff", ".pbm", ".pgm", ".ppm"}
_RENEWING = "renewing"

_log = logging.getLogger(__name__)


def output_name(source: Source, suffix: str, tag: str = "") -> str:
    """The name that an output wants; `tag` tells apart several outputs of one source."""
    name = PurePath(source.output)
    stem = name.stem if name.suffix == suffix else name.name
    if len(encoded := os.fsencode(stem)) > _LONGEST_STEM:
        stem = f"{stem[: _LONGEST_STEM // 5]}~{zlib.crc32(encoded):08x}"
    return name.with_name(stem + tag + suffix).as_posix()


def copy_name(source: Source, blurred: bool) -> str:
    if source.kind is not Kind.PICTURE:
        return output_name(source, ".mp4")
    lossless = blurred and PurePath(source.output).suffix.lower() in _LOSSLESS
    return output_name(source, ".png" if lossless else ".jpg")


def live_name(source: Source, utc: str | None, ending: str) -> str:
    return f"{source.output}-{(utc or '').replace('-', '').replace(':', '')}{ending}"


def origin_of(source: Source) -> str:
    """The same for this very source alone, whatever it is called and wherever the run starts."""
    return (
        key_for(os.path.realpath(source.location)) if _is_file(source) else _hash(source.location)
    )


class OutputFolder:
    """Takes whole files from its `drafts`, and enters them in its `record`. Threads can share it.

    A file is replaced only by the same output of the same source, and only if it is unchanged.
    """

    def __init__(
        self, record: OutputRecord, drafts: Drafts, sources: Sequence[Source], blurred: bool
    ) -> None:
        self.folder, self.record, self.drafts, self.blurred = record.folder, record, drafts, blurred
        inside = os.path.join(self.folder, "")  # noqa: PTH118
        inputs = (os.path.realpath(source.location) for source in sources)
        self._inputs = {path for path in inputs if path.startswith(inside)}
        #: How many files were given a number because their names were taken, and the first.
        self.numbered, self.first_numbered = 0, ""

    def check(self, source: Source, name: str) -> None:
        """Refuse, before any work is done, a name that an input or a user's own file has."""
        path = self.folder / name
        if not os.path.lexists(path):
            return
        if self._is_input(name):
            raise SettingError(f"{path} is an input, and would be overwritten: name another folder")
        if name not in self.record.entries and not self.record.names_for(origin_of(source), name):
            raise SettingError(
                f"{path} is not facecue's, and would be overwritten: name another folder"
            )

    def keep(self, source: Source, wanted: str, facts: Any = None, whole: bool = True) -> str:
        """Put the draft of this name in its place, and give the name that it has there."""
        draft = self.drafts.path(wanted)
        with writing(self.folder / wanted):
            entry = _entry(source, wanted)._replace(whole=whole, facts=facts).describing(draft)
        self._check_apart(wanted)
        with self.record.locked(), writing(self.folder / wanted):
            name = self._earlier_copy(entry)
            if name and self.record.entries[name].whole and not whole:
                draft.unlink()
                return name
            if name:
                # Before the entry changes, so that a kill never leaves a file that it doesn't fit.
                (self.folder / name).unlink()
            name = name or self._free_name(wanted)
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            self.record.enter(name, entry)
            draft.replace(self.folder / name)
            self.record.note(entry.origin, None)
        return name

    def renew(self, name: str, facts: Any, whole: bool) -> None:
        """Put the draft of this name in the place of the file that has it, in one step."""
        draft, path = self.drafts.path(name), self.folder / name
        with self.record.locked(), writing(path):
            if name not in self.record.entries or not self._is_untouched(name):
                raise InputError(f"{path} has been changed since facecue wrote it, and is kept")
            entry = self.record.entries[name]._replace(facts=facts, whole=whole).describing(draft)
            # If a kill comes between the next steps, this tells the new file from a retouched one.
            self.record.note(_RENEWING, {"name": name, "entry": entry})
            draft.replace(path)
            _finish_renewing(self.record)

    def save(self, source: Source, wanted: str, content: bytes | memoryview) -> str:
        with writing(self.folder):
            # A live run may outlast a clearing out of its folder.
            self.drafts.folder.mkdir(parents=True, exist_ok=True)
        self.drafts.write(wanted, content)
        return self.keep(source, wanted)

    def begin(self, source: Source, wanted: str) -> str:
        """Take a name for a file that is written in place, until `finish`."""
        with self.record.locked(), writing(self.folder / wanted):
            name = self._free_name(wanted)
            self.record.enter(name, _entry(source, wanted))
            (self.folder / name).touch()
        return name

    def finish(self, source: Source, name: str) -> None:
        path, entry = self.folder / name, None
        # Its owner may have taken it away already.
        with writing(path), contextlib.suppress(FileNotFoundError):
            if path.stat().st_size:
                entry = _entry(source, name).describing(path)
            else:
                path.unlink()
        with self.record.locked():
            self.record.enter(name, entry)

    def delete(self, name: str, checksum: str) -> bool:
        """Delete a file of ours, unless it has been changed or is an input."""
        with self.record.locked():
            entry = self.record.entries.get(name)
            if not (entry and entry.checksum == checksum and self._is_untouched(name)):
                return False
            (self.folder / name).unlink()
            self.record.enter(name, None)
        return True

    def _earlier_copy(self, new: Entry) -> str | None:
        """The file that this one is a new form of."""
        for name in self.record.names_for(new.origin, new.wanted):
            old = self.record.entries[name]
            same = list(old.version[:2]) == list(new.version[:2])
            # A file at the same path that was not edited there, as on another card, is another.
            edited = (
                not same and old.version[2] == new.version[2] and new.version[1] >= old.modified
            )
            if (same or (edited and new.whole >= old.whole)) and self._is_untouched(name):
                return name
        return None

    def _is_untouched(self, name: str) -> bool:
        entry = self.record.entries[name]
        return not self._is_input(name) and entry.matches(self.folder / name, thorough=True)

    def _is_input(self, name: str) -> bool:
        return bool(self._inputs) and os.path.realpath(self.folder / name) in self._inputs

    def _free_name(self, wanted: str) -> str:
        name, path, numbers = wanted, PurePosixPath(wanted), itertools.count(2)
        while os.path.lexists(self.folder / name):
            name = str(path.with_stem(f"{path.stem}~{next(numbers)}"))
        if name != wanted:
            self.numbered, self.first_numbered = self.numbered + 1, self.first_numbered or name
        return name

    def _check_apart(self, name: str) -> None:
        """A folder inside this one may be for blurred copies."""
        if not self.blurred and "/" in name:
            below = (self.folder / name).resolve().parents
            separation.refuse_blurred(f for f in below if not self.folder.is_relative_to(f))


@contextlib.contextmanager
def open_outputs(
    folder: Path, sources: Sequence[Source], blurred: bool = False
) -> Iterator[OutputFolder]:
    """A folder for a run over `sources`, if it is fit for the kind of copies that are to come."""
    if folder.exists() and not folder.is_dir():
        raise SettingError(f"{folder} is a file, and outputs go in a folder")
    folder = folder.resolve()
    with contextlib.ExitStack() as stack:
        # The drafts come before the checks, so that of two runs that start together, one sees both.
        drafts = stack.enter_context(drafts_in(folder, blurred))
        if blurred:
            record = separation.new_blurred_record(folder)
        else:
            separation.check_for_clear_copies(folder)
            record = OutputRecord(folder / RECORD, folder)
        stack.callback(record.close)
        with record.locked():
            record.forget_missing()
            _finish_renewing(record)
            if blurred:
                separation.prepare_for_blurred_copies(record)
            else:
                old = (name for name, entry in record.entries.items() if not entry.origin)
                for below in {(folder / name).parent for name in old}:
                    sweep(below)
        outputs = OutputFolder(record, drafts, sources, blurred)
        try:
            yield outputs
        finally:
            _close(outputs)


def _finish_renewing(record: OutputRecord) -> None:
    if note := record.notes.get(_RENEWING):
        if (entry := Entry(*note["entry"])).matches(record.folder / note["name"], thorough=True):
            record.enter(note["name"], entry)
        record.note(_RENEWING, None)


def _close(outputs: OutputFolder) -> None:
    if outputs.numbered:
        _log.warning(
            "facecue: gave a number to %d of the files, such as %s, to keep those that had their "
            "names",
            outputs.numbered,
            outputs.folder / outputs.first_numbered,
        )
    if not (outputs.record.entries or outputs.blurred):
        with outputs.record.locked(), contextlib.suppress(OSError):
            if not outputs.record.entries:
                outputs.record.path.unlink()


def _entry(source: Source, wanted: str) -> Entry:
    version = (0, 0, 0)
    if _is_file(source):
        with contextlib.suppress(OSError):
            status = Path(source.location).stat()
            version = status.st_size, status.st_mtime_ns, status.st_ino
    # A live source's file is never a new form of an earlier one.
    return Entry(origin_of(source), version, "" if source.live else wanted, source.live)


def _is_file(source: Source) -> bool:
    return not source.live and "://" not in source.location


@cache
def _hash(address: str) -> str:
    """A slow hash, since an address may hold a password."""
    return hashlib.pbkdf2_hmac("sha256", os.fsencode(address), b"facecue", 200_000, 16).hex()
