"""One run: its sources go through the detector and the filters to the sinks."""

import contextlib
import math
import threading
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self, TypeAlias

from facecue.blur.notes import RunNotes
from facecue.detector import Detector
from facecue.latest import LatestQueue
from facecue.link.base import Server
from facecue.run.config import RunConfig
from facecue.run.context import GRACE, Context
from facecue.run.faults import FAULTS, describe_fault
from facecue.run.pictures import Batch, run_pictures, threads_a_picture
from facecue.run.resuming import ResumeLog
from facecue.run.stills import PictureWork, keep_outputs
from facecue.sinks.outputs import OutputFolder, copy_name, open_outputs
from facecue.sinks.reports import Event, Failure, Outcome, Report, Result
from facecue.sinks.retention import Retention
from facecue.source import Kind, Source
from facecue.stats import Stats
from facecue_common.errors import ServerError

Reports: TypeAlias = Generator[Report, None, None]
#: Reports that no newer one can replace pile up to this many; then their sources wait.
_MOST_WAITING = 256


class Run:
    """A context manager. Files are reported in input order, and live sources beside them.

    Once `stop` is set, from any thread, the run ends with its files and tracks closed. The run sets
    it too when it ends, so that no thread of its own is left waiting.
    """

    def __init__(self, config: RunConfig, stop: threading.Event | None = None) -> None:
        self._config, self._stop = config, stop or threading.Event()
        self._settings = _detector_settings(config)
        self._files = [source for source in config.sources if not source.live]
        self._detector: Detector | None = None
        self._own_detectors: dict[Source, Detector] = {}
        self._opening = threading.Lock()
        self._notes: RunNotes | None = None
        self._frames_reported = Counter[str]()
        #: The latest frame of each live source, which counts the frames skipped.
        self.latest: dict[str, Result] = {}

    def __enter__(self) -> Self:
        config = self._config
        with contextlib.ExitStack() as stack:
            stack.callback(self._close_detector)
            # A recording must not wait for its server.
            waits = config.live and config.out and self._settings.get("server")
            if self._shares_detector and not waits:
                self._open_detector()
            folders = {
                path: stack.enter_context(open_outputs(path, self._files, config.blur))
                for path in {path.resolve() for path in (config.out, config.crops) if path}
            }
            out, crops = (
                folders[path.resolve()] if path else None for path in (config.out, config.crops)
            )
            if out:
                for source in self._files:
                    out.check(source, copy_name(source, config.blur))
            if out and config.blur:
                self._notes = RunNotes(out.record, self._files, config.skipped)
            retention = Retention(config.max_saved, config.live, folders.values())
            threads = self._settings.get("threads")
            self._context = Context(
                config, self._stop, self._open_detector, threads, out, crops, retention
            )
            self._log = ResumeLog(config, [folder for folder in (out, crops) if folder])
            stack.callback(self._stop.set)
            self._reports = stack.enter_context(contextlib.closing(self._all_reports()))
            self._opened = stack.pop_all()
        return self

    def __exit__(self, *failure: Any) -> None:
        self._opened.__exit__(*failure)

    def reports(self) -> Iterator[Report]:
        return self._reports

    @property
    def stats(self) -> Stats:
        return self._detector.stats if self._detector else Stats()

    @property
    def resumed(self) -> int:
        """How many pictures an earlier run had done."""
        return self._log.resumed

    @property
    def with_sound(self) -> list[Source]:
        """The videos whose blurred copies have kept their sound."""
        return self._context.with_sound

    @property
    def _shares_detector(self) -> bool:
        return any(source not in self._config.detectors for source in self._config.sources)

    def _all_reports(self) -> Reports:
        if not self._config.live:
            yield from self._in_order()
            return
        waiting = LatestQueue[Report](self._stop, _newer_frame, _MOST_WAITING)
        for source in self._config.live:
            waiting.feed(self._on_own_thread(self._video(source)), "facecue-source")
        waiting.feed(self._on_own_thread(self._in_order()), "facecue-files")
        try:
            for report in waiting.read(GRACE):
                yield self._counted(report) if isinstance(report, Result) else report
        except BaseException:
            self._stop.set()
            waiting.close(GRACE)
            raise

    def _on_own_thread(self, reports: Reports) -> Reports:
        """What fails one thread stops the others."""
        try:
            yield from reports
        except Exception as error:
            # A stop breaks off the wait for a lost server, which is no failure.
            if not (self._stop.is_set() and isinstance(error, ServerError)):
                self._stop.set()
                raise

    def _in_order(self) -> Reports:
        if self._shares_detector:
            self._open_detector()
        stills = [source for source in self._files if source.kind is Kind.PICTURE]
        with contextlib.closing(self._log.outcomes(stills, self._pictures)) as pictures:
            for source in self._files:
                if self._stop.is_set():
                    return
                if source.kind is Kind.PICTURE:
                    yield from (self._noted(source, page) for page in next(pictures).unfolded())
                else:
                    with contextlib.closing(self._video(source)) as reports:
                        yield from (self._noted(source, report) for report in reports)
        if not self._stop.is_set():
            self._log.finish()
            if self._notes:
                self._notes.finish()

    def _noted(self, source: Source, report: Report) -> Report:
        if self._notes and isinstance(report, Failure):
            self._notes.failed(source, report)
        return report

    def _pictures(
        self, sources: Sequence[Source]
    ) -> Generator[tuple[Outcome, list[tuple[OutputFolder, str]]], None, None]:
        config, out, crops = self._config, self._context.out, self._context.crops
        copies, cuts = (folder.drafts if folder else None for folder in (out, crops))
        handler, detector = PictureWork(config.filters, copies, cuts).handler, self._open_detector()
        if config.blur and copies:
            from facecue.run.blurring import BlurWork

            handler = BlurWork(config.look, config.detector.get("threshold"), copies).handler
        if config.cluster:
            from facecue.run.cluster import run_on_cluster

            stats, patience = detector.new_stats(), config.cluster_patience
            outcomes = run_on_cluster(
                config.cluster, sources, self._settings, handler, stats, patience
            )
        else:
            # FFmpeg has threads running, and forked workers would keep their counts to themselves.
            may_fork = config.kinds == {Kind.PICTURE} and not config.stats
            threads, remote = config.detector.get("threads"), bool(config.detector.get("server"))
            batch = Batch.fitting(threads, remote, config.gigabytes, may_fork)
            outcomes = run_pictures(sources, handler(detector), batch)
        with contextlib.closing(outcomes):
            for source, outcome in zip(sources, outcomes, strict=True):
                if isinstance(outcome, Failure):
                    yield outcome, []
                elif config.blur and out:
                    yield _kept_blurred(source, outcome, out)
                else:
                    yield outcome, keep_outputs(source, outcome, out, crops)

    def _video(self, source: Source) -> Reports:
        # Imported here because PyAV takes long to load, and pictures have no use for it.
        from facecue.run.videos import Reader, read_file, source_reports

        read: Reader = read_file
        if source.live:
            from facecue.run.live import read_live as read
        elif self._config.blur:
            from facecue.run.blurring import blur_file as read
        unwanted = Result if self._config.events else Event
        context = self._context
        if source in self._config.detectors:
            context = replace(context, detector=partial(self._open_own_detector, source))
        with contextlib.closing(source_reports(source, context, read)) as reports:
            for report in reports:
                if not isinstance(report, unwanted):
                    yield report
                elif isinstance(report, Result):
                    self._counted(report)

    def _counted(self, result: Result) -> Result:
        """A live frame whose result was replaced while it waited counts as skipped too."""
        if result.live:
            skipped = (result.frame or 0) - self._frames_reported[result.source]
            self._frames_reported[result.source] += 1
            result = self.latest[result.source] = replace(result, skipped=skipped)
        return result

    def _open_detector(self) -> Detector:
        with self._opening:
            self._detector = self._detector or Detector(**self._settings, stop=self._stop)
            return self._detector

    def _open_own_detector(self, source: Source) -> Detector:
        """Only the source's own thread asks for it."""
        if source not in self._own_detectors:
            settings = self._settings | dict(self._config.detectors[source])
            self._own_detectors[source] = Detector(**settings, stop=self._stop)
        return self._own_detectors[source]

    def _close_detector(self) -> None:
        for detector in filter(None, [self._detector, *self._own_detectors.values()]):
            detector.close()


def _detector_settings(config: RunConfig) -> dict[str, Any]:
    settings = dict(config.detector)
    pictures = len(config.sources) if config.kinds == {Kind.PICTURE} else 1
    settings["threads"] = threads_a_picture(settings.get("threads"), pictures)
    if (server := settings.get("server")) and config.live:
        server = Server(server) if isinstance(server, str) else server
        # Files that gave up on the server would end the run, and the recordings with it.
        patience = math.inf if config.out else server.patience
        settings["server"] = replace(server, wait=True, patience=patience)
    if not config.blur:
        return settings
    # Imported here, like the rest of blur, so that other runs start no later for it.
    from facecue.blur.search import for_blurring

    return for_blurring(settings)


def _kept_blurred(
    source: Source, result: Result, out: OutputFolder
) -> tuple[Outcome, list[tuple[OutputFolder, str]]]:
    from facecue.run.blurring import keep_blurred

    try:
        return replace(result, plan=None), [(out, keep_blurred(source, result, out))]
    except FAULTS as error:
        return Failure(source.name, describe_fault(source, error)), []


def _newer_frame(old: Report, new: Report) -> Report | None:
    """A slow reader gets a live source's newest result, but misses no event or failure."""
    return new if isinstance(old, Result) and isinstance(new, Result) and new.live else None
