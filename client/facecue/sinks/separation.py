"""Keep blurred copies apart from everything else that facecue writes.

A folder of blurred copies is made to be shared, so even its record is kept outside it, in the state
folder. Any other output folder holds its own record, and is known by it wherever it is taken.
"""

import contextlib
import logging
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import unquote_to_bytes

from facecue.sinks.drafts import DRAFTS, sweep
from facecue.sinks.record import RECORD, Entry, OutputRecord
from facecue.state import key_for, state_folder
from facecue_common.errors import SettingError

#: 0.1.0 kept its review sheet among the blurred copies, and its live files out of the record.
_OLD_SHEET, _OLD_HEADING = "review.html", "<h1>Review of blurred copies</h1>"
_OLD_LINK = re.compile(r'src="\./([^"#]+)')
_LIVE_NAME = re.compile(r".*-\d{8}T\d{6}\.\d{3}Z(\.mp4|-track\d+\.jpg)")

_log = logging.getLogger(__name__)


def private_folder(folder: Path) -> Path | None:
    """Where the record of a blurred folder is, with all else that names its originals."""
    own = _private_path(folder)
    if own.is_dir():
        return own
    # A folder that was renamed or moved keeps its inode, but a new one may get a deleted one's.
    with contextlib.suppress(OSError):
        earlier = own.parent / _inode_file(folder).read_text()
        entries = OutputRecord(earlier / "record", folder).read().entries
        if any(entry.matches(folder / name) for name, entry in entries.items()):
            shutil.copytree(earlier, own)
            _inode_file(folder).write_text(own.name)
            return own
    return None


def is_blurred(folder: Path) -> bool:
    """Whether a folder is known to be for blurred copies, of this version or of 0.1.0."""
    return bool(private_folder(folder)) or _is_old_blurred(folder)


def new_blurred_record(folder: Path) -> OutputRecord:
    """The record of a folder that is to take blurred copies."""
    private = private_folder(folder) or _private_path(folder)
    try:
        private.parent.mkdir(0o700, parents=True, exist_ok=True)
        private.mkdir(0o700, exist_ok=True)
        _inode_file(folder).write_text(private.name)
    except OSError as error:
        # As in a read-only container.
        _log.warning(
            "facecue: later runs won't know these copies, since %s can't be written (%s)",
            state_folder(),
            error.strerror,
        )
        private = Path(tempfile.mkdtemp(prefix="facecue-"))
    return OutputRecord(private / "record", folder)


def written_in(folder: str, has_record: bool) -> Iterator[str]:
    """The files in and below a folder that are still as facecue wrote them."""
    root = Path(folder)
    records = [root / RECORD] * has_record
    if private := private_folder(root.resolve()):
        records.append(private / "record")
    for record in records:
        for name, entry in OutputRecord(record, root).read().entries.items():
            if not entry.checksum or entry.matches(root / name):
                yield name


def refuse_blurred(folders: Iterable[Path]) -> None:
    """Raise if any of these folders holds blurred copies, or is about to."""
    for folder in folders:
        if private := private_folder(folder):
            with contextlib.closing(OutputRecord(private / "record", folder)) as record:
                with record.locked():
                    record.forget_missing()
                if record.entries or "blurred" in sweep(folder):
                    raise _holds_blurred(folder)


def check_for_clear_copies(folder: Path) -> None:
    """Raise unless faces may be saved in a folder."""
    if "blurred" in sweep(folder):
        raise _holds_blurred(folder)
    refuse_blurred([folder, *folder.parents])
    for holder in (folder, *folder.parents):
        if _is_old_blurred(holder):
            raise _holds_blurred(holder)


def prepare_for_blurred_copies(own: OutputRecord) -> None:
    """Raise if the folder holds anything else of facecue's; move out what 0.1.0 kept in it."""
    folder, records = own.folder, []
    for holder in folder.parents:
        _refuse_clear(own, holder, OutputRecord(holder / RECORD, holder).read().entries)
    for below, folders, files in os.walk(folder):
        holder = Path(below)
        if "clear" in sweep(holder):
            raise SettingError(
                f"another run is saving clear faces in {holder}: name another folder for --blur"
            )
        folders[:] = [name for name in folders if not DRAFTS.fullmatch(name)]
        known = set[str]()
        if RECORD in files:
            records.append(record := OutputRecord(holder / RECORD, holder).read())
            known = _old_blurred_files(record)
            _refuse_clear(own, holder, record.entries.keys() - known)
        recorded = {name for name in files if _LIVE_NAME.fullmatch(name)} - known
        inside = holder.relative_to(folder)
        _refuse_clear(own, holder, (n for n in recorded if _posix(inside, n) not in own.entries))
    for record in records:
        _move_out(record, own)


def _refuse_clear(own: OutputRecord, holder: Path, names: Iterable[str]) -> None:
    for name in sorted(names):
        path = holder / name
        if path.is_relative_to(own.folder) and os.path.lexists(path):
            entry = own.entries.get(path.relative_to(own.folder).as_posix())
            if not (entry and entry.matches(path)):
                raise SettingError(
                    f"{path} is from an earlier run and may show faces: blurred copies need a "
                    "folder of their own, so name another"
                )


def _old_blurred_files(record: OutputRecord) -> set[str]:
    """0.1.0's review sheet, and the copies on it that nothing has replaced since."""
    sheet = record.folder / _OLD_SHEET
    if _OLD_SHEET not in record.entries or not sheet.is_file():
        return set()
    page = sheet.read_text("utf-8", "replace")
    # 0.1.0 listed the sheet before writing it, so a page of this name may be the user's.
    if _OLD_HEADING not in page:
        return set()
    links = _OLD_LINK.findall(page)
    paths = {name: record.folder / name for name in map(os.fsdecode, map(unquote_to_bytes, links))}
    made = sheet.stat().st_mtime_ns
    return {_OLD_SHEET} | {
        name for name, path in paths.items() if path.exists() and path.stat().st_mtime_ns <= made
    }


def _move_out(record: OutputRecord, own: OutputRecord) -> None:
    """Take over a record in the folder that lists no clear file."""
    inside = record.folder.relative_to(own.folder)
    if known := _old_blurred_files(record):
        for name in known - {_OLD_SHEET}:
            if _posix(inside, name) not in own.entries:
                own.enter(_posix(inside, name), Entry().describing(record.folder / name))
        kept = Path(tempfile.mkdtemp(prefix="0.1.0-", dir=own.path.parent))
        shutil.copy2(record.path, kept)
        shutil.move(record.folder / _OLD_SHEET, kept)
        _log.warning(
            "facecue: moved %s, which names the originals, to %s", record.folder / _OLD_SHEET, kept
        )
    record.path.unlink(missing_ok=True)


def _is_old_blurred(folder: Path) -> bool:
    with contextlib.suppress(OSError):
        # Looked for first, which saves reading the entries of every other record.
        if os.fsencode(_OLD_SHEET) in (folder / RECORD).read_bytes():
            entries = OutputRecord(folder / RECORD, folder).read().entries
            return _OLD_SHEET in entries and any((folder / name).exists() for name in entries)
    return False


def _holds_blurred(folder: Path) -> SettingError:
    return SettingError(
        f"{folder} is for blurred copies, and clear faces must not join them: add --blur, or name "
        "a folder outside it"
    )


def _private_path(folder: Path) -> Path:
    return state_folder() / "blurred" / key_for(str(folder))


def _inode_file(folder: Path) -> Path:
    status = folder.stat()
    return state_folder() / "blurred" / f"inode-{status.st_dev}-{status.st_ino}"


def _posix(folder: Path, name: str) -> str:
    return (folder / name).as_posix()
