"""Search a still picture, and save what is wanted of it.

A worker, which may be on another machine, writes drafts. The run itself puts them in their places.
"""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

from facecue.detector import Detector
from facecue.drawing import annotate
from facecue.run.config import Filter, filtered
from facecue.run.pictures import Handler, PagesHandler
from facecue.sinks.crops import crop
from facecue.sinks.drafts import Drafts
from facecue.sinks.outputs import OutputFolder, copy_name, output_name
from facecue.sinks.pictures import encode_picture, picture_writer
from facecue.sinks.reports import Result
from facecue.source import Source
from facecue_common.arrays import Image
from facecue_common.atomic import writing
from facecue_common.media.pictures import PictureFile


@dataclass(frozen=True)
class PictureWork:
    """A worker's part. It can be pickled, if its filters can."""

    filters: Sequence[Filter]
    copies: Drafts | None
    crops: Drafts | None

    def handler(self, detector: Detector) -> Handler:
        return PagesHandler(partial(self._search, detector))

    def _search(
        self, detector: Detector, source: Source, picture: PictureFile, decode: Callable[[], Image]
    ) -> Result:
        results = list[Result]()
        with contextlib.ExitStack() as stack:
            for found, image in searched_pages(detector, source, picture, decode):
                results.append(result := filtered(self.filters, source, found))
                profile = picture.colour_profile
                if self.copies:
                    if not result.frame:
                        name = copy_name_of(source, result, blurred=False)
                        stack.enter_context(writing(self.copies.folder.parent / name))
                        file = picture_writer(
                            self.copies.path(name), picture, result.time is not None
                        )
                        add = stack.enter_context(file)
                    copy = annotate(image(), result.faces)
                    # Drawing turns a grey picture to colour, which its profile would not fit.
                    fitting = profile if copy.ndim == image().ndim else None
                    add(copy, fitting, picture.duration or 0)
                if self.crops:
                    for name, face in zip(_crop_names(source, result), result.faces, strict=True):
                        self.crops.write(name, encode_picture(name, crop(image(), face), profile))
        return replace(results[0], later=tuple(results[1:])) if results[1:] else results[0]


def searched_pages(
    detector: Detector, source: Source, picture: PictureFile, decode: Callable[[], Image]
) -> Iterator[tuple[Result, Callable[[], Image]]]:
    """Each page's result, with what gives its pixels until the next page is asked for."""
    milliseconds = 0.0
    for number, page in enumerate(picture.pages):
        if number:
            picture.turn_to(page)
        image = cache(decode)
        faces = detector.detect_page(picture, image)
        result = Result(source.name, *picture.size, faces)
        if len(picture.pages) > 1:
            time = milliseconds / 1000 if picture.duration else None
            result = replace(result, frame=number, time=time)
            milliseconds += picture.duration or 0
        yield result, image


def keep_outputs(
    source: Source, result: Result, out: OutputFolder | None, crops: OutputFolder | None
) -> list[tuple[OutputFolder, str]]:
    """Put a finished picture's drafts in their places, and say where those are."""
    kept, pages = [], result.unfolded()
    if out:
        kept.append((out, out.keep(source, copy_name_of(source, result, blurred=False))))
    if crops:
        names = [name for page in pages for name in _crop_names(source, page)]
        kept += [(crops, crops.keep(source, name)) for name in names]
    return kept


def copy_name_of(source: Source, first: Result, blurred: bool) -> str:
    if first.frame is None:
        return copy_name(source, blurred)
    return output_name(source, ".tif" if first.time is None else ".png")


def _crop_names(source: Source, result: Result) -> list[str]:
    page = "" if result.frame is None else f"-frame{result.frame}"
    return [output_name(source, ".jpg", f"{page}-face{n + 1}") for n in range(len(result.faces))]
