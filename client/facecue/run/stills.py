"""Search a still picture, and save what is wanted of it.

A worker, which may be on another machine, writes drafts. The run itself puts them in their places.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from facecue.blur.hiding import hide
from facecue.blur.review import Findings
from facecue.blur.search import search
from facecue.detector import Detector
from facecue.drawing import annotate
from facecue.face import Face
from facecue.run.config import Filter, filtered
from facecue.run.pictures import Handler
from facecue.sinks.crops import crop
from facecue.sinks.drafts import Drafts
from facecue.sinks.outputs import OutputFolder, copy_name, output_name
from facecue.sinks.pictures import encode_picture
from facecue.sinks.reports import Result
from facecue.source import Source
from facecue_common.arrays import Image
from facecue_common.media.pictures import colour_profile


@dataclass(frozen=True)
class PictureWork:
    """A worker's part. It can be pickled, if its filters can."""

    blur: bool
    filters: Sequence[Filter]
    copies: Drafts | None
    crops: Drafts | None

    def handler(self, detector: Detector) -> Handler:
        def handle(source: Source, image: Image) -> list[Face]:
            faces = search(detector, image) if self.blur else detector.detect(image)
            found = Result(source.name, image.shape[1], image.shape[0], faces)
            faces = filtered(self.filters, source, found).faces
            if self.copies or self.crops:
                self._write(source, image, faces)
            return faces

        return handle

    def _write(self, source: Source, image: Image, faces: list[Face]) -> None:
        profile = colour_profile(Path(source.location))
        if self.copies:
            name = copy_name(source, self.blur)
            copy = hide(image, faces) if self.blur else annotate(image, faces)
            # Drawing turns a grey picture to colour, which its profile would not fit.
            fitting = profile if copy.ndim == image.ndim else None
            self.copies.write(name, encode_picture(name, copy, fitting))
        if self.crops:
            for name, face in zip(_crop_names(source, faces), faces, strict=True):
                self.crops.write(name, encode_picture(name, crop(image, face), profile))


def keep_outputs(
    source: Source, result: Result, out: OutputFolder | None, crops: OutputFolder | None
) -> list[tuple[OutputFolder, str]]:
    """Put a finished picture's drafts in their places, and say where those are."""
    kept = []
    if out:
        facts = Findings(source.name).add(result).to_facts() if out.blurred else None
        kept.append((out, out.keep(source, copy_name(source, out.blurred), facts)))
    if crops:
        kept += [(crops, crops.keep(source, name)) for name in _crop_names(source, result.faces)]
    return kept


def _crop_names(source: Source, faces: list[Face]) -> list[str]:
    return [output_name(source, ".jpg", f"-face{n}") for n in range(1, len(faces) + 1)]
