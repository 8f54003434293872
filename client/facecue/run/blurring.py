"""Take a file through blur's search, plan and rendering, and keep its copy."""

import contextlib
import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from facecue.blur.covers import Covers
from facecue.blur.looks import Look
from facecue.blur.plan import Original, Plan
from facecue.blur.render import render
from facecue.blur.search import Planner, search_video
from facecue.blur.store import PlanStore, key_of
from facecue.detector import Detector
from facecue.run.context import Context
from facecue.run.pictures import Handler, PagesHandler
from facecue.run.stills import copy_name_of, searched_pages
from facecue.sinks.drafts import Drafts
from facecue.sinks.outputs import OutputFolder, copy_name
from facecue.sinks.pictures import encode_picture
from facecue.sinks.reports import Report, Result
from facecue.source import Source
from facecue_common.arrays import Image
from facecue_common.atomic import writing
from facecue_common.errors import ServerError
from facecue_common.media.pictures import PictureFile

if TYPE_CHECKING:
    from facecue.sinks.base import Sink

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class BlurWork:
    """A worker's part for a picture. It can be pickled, and needs no state folder."""

    look: Look
    threshold: float | None
    drafts: Drafts

    def handler(self, detector: Detector) -> Handler:
        return PagesHandler(partial(self._search, detector))

    def _search(
        self, detector: Detector, source: Source, picture: PictureFile, decode: Callable[[], Image]
    ) -> Result:
        original, planner, results = Original.at(source.location), Planner(self.threshold), []
        for result, image in searched_pages(detector, source, picture, decode):
            if result.time is None:
                faces = planner.add_page(result.faces, picture.size)
            else:
                rate = 1000 / (picture.duration or 100)
                faces = planner.add_frame(result.faces, image(), result.time, rate)
            results.append(replace(result, faces=faces))
        plan = planner.plan(original, self.look, video=False)
        name = copy_name_of(source, results[0], blurred=True)
        if len(results) == 1:
            # The pixels are at hand, and decoding them again would take as long as the rest.
            copy = Covers(plan).paint(0, image())
            self.drafts.write(name, encode_picture(name, copy, picture.colour_profile))
        else:
            with writing(self.drafts.folder.parent / name):
                render(Covers(plan), self.drafts.path(name))
        return replace(results[0], later=tuple(results[1:]), plan=plan)


def keep_blurred(source: Source, result: Result, out: OutputFolder) -> str:
    """Save a picture's plan, and put its draft in its place. Gives the copy's name."""
    assert isinstance(result.plan, Plan)
    store, name = PlanStore(out.record.path.parent), copy_name_of(source, result, blurred=True)
    corrected = store.corrected(result.plan)
    if corrected.is_changed:
        with writing(out.folder / name):
            render(corrected.covers, out.drafts.path(name))
    store.save(result.plan)
    return out.keep(source, name, corrected.facts(source.name))


def blur_file(source: Source, context: Context, _: "Sequence[Sink]") -> Iterator[Report]:
    """A video that can't be read to its end gets no copy; after a stop, the searched part does."""
    from facecue.run.following import frame_result

    config, stop = context.config, context.stop
    original, planner = Original.at(source.location), Planner(config.detector.get("threshold"))

    def finish(whole: bool) -> None:
        plan = planner.plan(original, config.look, video=True, whole=whole)
        if plan.frames:
            _keep_video(source, plan, context, stop if whole else None)

    frames = search_video(context.detector(), source.location, planner, stop)
    try:
        with contextlib.closing(frames):
            for frame, faces in frames:
                yield frame_result(source, frame, faces)
    except (GeneratorExit, ServerError):
        finish(whole=False)
        raise
    finish(whole=not stop.is_set())


def _keep_video(source: Source, plan: Plan, context: Context, stop: threading.Event | None) -> None:
    out = context.out
    assert out
    store, name = PlanStore(out.record.path.parent), copy_name(source, blurred=True)
    if not plan.whole:
        key, entries = key_of(plan), list(out.record.entries.values())
        if any(entry.whole and entry.facts and entry.facts.get("plan") == key for entry in entries):
            return
        _log.warning("facecue: saving the part of the video that was searched; Ctrl-C drops it")
    corrected = store.corrected(plan)
    try:
        with writing(out.folder / name):
            rendered = render(corrected.covers, out.drafts.path(name), context.threads, stop)
        store.save(plan)
        out.keep(source, name, corrected.facts(source.name), rendered.whole)
    finally:
        out.drafts.path(name).unlink(missing_ok=True)
    if rendered.sound:
        context.with_sound.append(source)
