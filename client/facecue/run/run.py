"""One run over pictures, videos and live sources."""

import contextlib
import threading
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from facecue.blur.review import Entry, review_sheet
from facecue.detector import Detector
from facecue.run.merging import merged
from facecue.run.saving import Saving
from facecue.run.sources import Kind, Source
from facecue.sinks.events import Event
from facecue.sinks.result import Result
from facecue.sinks.shelf import Shelf
from facecue_common.atomic import atomically
from facecue_common.errors import SettingError

if TYPE_CHECKING:
    from facecue.web.screens import Screen

Reports: TypeAlias = Generator[Result, None, None]
#: Gives one result for each picture, in order.
PictureRunner: TypeAlias = Callable[[Sequence[Source]], Iterator[Result]]


def check_run(sources: Sequence[Source], saving: Saving, events: bool, view: bool) -> None:
    """Refuse, before any work is done, what can't be done with these sources."""
    kinds = {source.kind for source in sources}
    if saving.blur and Kind.LIVE in kinds:
        raise SettingError("--blur looks seconds ahead, so it takes files: record the stream first")
    if saving.blur and (events or view):
        raise SettingError("--blur can't be combined with --events or --view")
    if events and Kind.PICTURE in kinds:
        raise SettingError("--events reports tracks, which pictures don't have")
    if view and kinds <= {Kind.PICTURE}:
        raise SettingError("--view shows videos and live sources; for pictures, use --out")
    if saving.out and saving.out.folder.exists():
        for source in sources:
            if source.kind is not Kind.LIVE:
                saving.copy_of(source)


class Run:
    """Files are reported in input order, and live sources beside them as their frames come.

    With `events`, the starts and ends of tracks are reported in place of frames.
    """

    def __init__(
        self,
        sources: Sequence[Source],
        detector: Detector,
        saving: Saving,
        pictures: PictureRunner,
        events: bool = False,
    ) -> None:
        self._detector, self._saving, self._pictures = detector, saving, pictures
        self._events = events
        self._live = [source for source in sources if source.kind is Kind.LIVE]
        self._files = [source for source in sources if source.kind is not Kind.LIVE]
        self._screens: dict[Source | None, Screen] = {}
        folders = [folder for folder in (saving.out, saving.crops) if folder]
        inputs = {Path(source.location).resolve() for source in self._files if self._live}
        self._shelf = Shelf(saving.max_saved, self._live, folders, inputs)
        #: Set this, from any thread, to end the run early with its files and tracks closed.
        self.stop = threading.Event()
        #: The latest frame of each live source, which counts the frames skipped.
        self.latest: dict[str, Result] = {}
        #: Where a run that blurs leaves its review sheet.
        self.review = saving.out.claim("review.html") if saving.out and saving.blur else None

    def screens(self, settings: Mapping[str, Any]) -> "list[Screen]":
        """Start showing frames: a screen for each live source, and one for the video files."""
        from facecue.web.screens import Screen

        keys: list[Source | None] = [*self._live]
        keys += [None] * any(source.kind is Kind.VIDEO for source in self._files)
        self._screens = {key: Screen(settings) for key in keys}
        return list(self._screens.values())

    def reports(self) -> Reports:
        if not self._live:
            yield from self._in_order()
            return
        streams = [*map(self._video, self._live, _distinct_names(self._live)), self._in_order()]
        reported: dict[str, int] = {}
        with contextlib.closing(merged(streams, _is_live_frame, self.stop)) as reports:
            for report in reports:
                if _is_live_frame(report):
                    before = reported[report.source] = reported.get(report.source, -1) + 1
                    report = replace(report, skipped=(report.frame or 0) - before)
                    self.latest[report.source] = report
                yield report

    def _in_order(self) -> Reports:
        pictures = self._pictures([file for file in self._files if file.kind is Kind.PICTURE])
        entries: list[Entry] = []
        try:
            for source in self._files:
                if self.stop.is_set():
                    break
                is_picture = source.kind is Kind.PICTURE
                reports = _next_of(pictures) if is_picture else self._video(source, source.name)
                entry = Entry(source.name, self._saving.copy_of(source)) if self.review else None
                with contextlib.closing(reports):
                    for report in reports:
                        if entry:
                            entries += [entry] * (not entry.frames)
                            entry.add(report)
                        yield report
                if entry and self.stop.is_set():
                    entry.cut_short = not is_picture
            if not self.stop.is_set():
                # Lets the pictures' runner finish its own work.
                next(pictures, None)
        finally:
            if isinstance(pictures, Generator):
                pictures.close()
            if self.review and entries:
                with atomically(self.review) as partial:
                    page = review_sheet(entries, self.review.parent)
                    partial.write_text(page, "utf-8", "backslashreplace")

    def _video(self, source: Source, name: str) -> Reports:
        # Imported here because PyAV takes long to load, and pictures have no use for it.
        from facecue.run.videos import VideoJob

        shown = self._screens.get(source if source.kind is Kind.LIVE else None)
        job = VideoJob(source, name, self._detector, self._saving, self._shelf, self.stop, shown)
        with contextlib.closing(job.reports()) as reports:
            for report in reports:
                if isinstance(report, Event):
                    if self._events:
                        yield report
                elif report.error is not None or not self._events:
                    yield report
                elif _is_live_frame(report):
                    self.latest[report.source] = report


def _distinct_names(sources: Sequence[Source]) -> Iterator[str]:
    """Two URLs may differ only in what is not printed."""
    seen = Counter[str]()
    for source in sources:
        seen[source.name] += 1
        yield source.name if seen[source.name] == 1 else f"{source.name}#{seen[source.name]}"


def _next_of(results: Iterator[Result]) -> Reports:
    yield next(results)


def _is_live_frame(report: Result) -> bool:
    return report.skipped is not None
