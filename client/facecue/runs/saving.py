"""What is saved for each picture."""

from facecue.detector import Detector
from facecue.drawing import annotate
from facecue.face import Face
from facecue.runs.outputs import OutputFolder, write_picture
from facecue.runs.pictures import Handler
from facecue.runs.sources import Source
from facecue_common.arrays import Image


def picture_handler(detector: Detector, out: OutputFolder | None) -> Handler:
    def handle(source: Source, image: Image) -> list[Face]:
        faces = detector.detect(image)
        if out:
            write_picture(out.path_for(source, ".jpg"), annotate(image, faces))
        return faces

    return handle
