"""What a run saves, and how it does so for each picture."""

from dataclasses import dataclass
from pathlib import Path

from facecue.blur.hiding import hide
from facecue.blur.search import search
from facecue.detector import Detector
from facecue.drawing import annotate
from facecue.face import Face
from facecue.run.pictures import Handler
from facecue.run.sources import Kind, Source
from facecue.sinks.crops import crop
from facecue.sinks.outputs import OutputFolder, write_picture
from facecue_common.arrays import Image
from facecue_common.errors import SettingError
from facecue_common.media.pictures import colour_profile

#: Blurred copies of these are PNG, so that a drawing or a scan stays crisp.
_LOSSLESS = {".png", ".apng", ".gif", ".bmp", ".dib", ".tif", ".tiff", ".pbm", ".pgm", ".ppm"}
DEFAULT_MAX_SAVED = 2 * 10**9


@dataclass(frozen=True)
class Saving:
    #: Where copies go: annotated, or with `blur` with their faces hidden.
    out: OutputFolder | None = None
    crops: OutputFolder | None = None
    blur: bool = False
    #: The most bytes that live sources keep in `out` and `crops` together.
    max_saved: int = DEFAULT_MAX_SAVED

    def __post_init__(self) -> None:
        if self.blur and not self.out:
            raise SettingError("--blur needs --out DIR for the blurred copies")
        if self.blur and self.crops:
            raise SettingError("--crops would save the faces that --blur hides: choose one")

    def copy_of(self, source: Source) -> Path:
        """Where a file's copy goes."""
        assert self.out
        if source.kind is not Kind.PICTURE:
            return self.out.path_for(source, ".mp4")
        lossless = self.blur and Path(source.output).suffix.lower() in _LOSSLESS
        return self.out.path_for(source, ".png" if lossless else ".jpg")


def picture_handler(detector: Detector, saving: Saving) -> Handler:
    def handle(source: Source, image: Image) -> list[Face]:
        faces = search(detector, image) if saving.blur else detector.detect(image)
        if not (saving.out or saving.crops):
            return faces
        profile = colour_profile(Path(source.location))
        if saving.blur:
            write_picture(saving.copy_of(source), hide(image, (f.box for f in faces)), profile)
        elif saving.out:
            # Drawing turns a grey picture to colour, which its profile would not fit.
            fitting = profile if image.ndim == 3 else None
            write_picture(saving.copy_of(source), annotate(image, faces), fitting)
        if saving.crops:
            for number, face in enumerate(faces, 1):
                path = saving.crops.path_for(source, ".jpg", f"-face{number}")
                write_picture(path, crop(image, face), profile)
        return faces

    return handle
