"""Detect faces in many still pictures."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from facecue.face import Face
from facecue.runs.result import Result
from facecue.runs.sources import Source
from facecue_common.arrays import Image
from facecue_common.errors import InputError
from facecue_common.pictures import read_picture

#: Finds the faces in a decoded picture and saves whatever is wanted. Several threads may call it.
Handler: TypeAlias = Callable[[Source, Image], list[Face]]


@dataclass(frozen=True)
class Batch:
    """How a set of pictures is worked through."""

    #: Pictures in progress at once; by default one for each core.
    workers: int | None = None


def run_pictures(sources: Sequence[Source], handle: Handler, batch: Batch) -> Iterator[Result]:
    """One result for each source, in order. A picture that can't be read does not stop the rest."""
    for source in sources:
        yield run_picture(source, handle)


def run_picture(source: Source, handle: Handler) -> Result:
    try:
        image = read_picture(Path(source.location))
        return Result(source.name, image.shape[1], image.shape[0], handle(source, image))
    except InputError as error:
        return Result(source.name, error=str(error))
