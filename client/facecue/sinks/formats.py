"""Write results as they come."""

import csv
import json
import re
import shutil
import tempfile
from abc import ABC, abstractmethod
from typing import Any, Self, TextIO

from facecue.face import Face
from facecue.sinks.reports import Failure, Report, Result

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
#: Where a spreadsheet could see a formula start; in some countries it splits cells at semicolons.
_FORMULA = re.compile(r"""(^|[;\t\r\n])(?=[\s"]*[=+\-@])""")
_LANDMARKS = ("left_eye", "right_eye", "nose", "left_mouth", "right_mouth")
_POINT_COLUMNS = [f"{name}_{axis}" for name in _LANDMARKS for axis in "xy"]
#: The last columns of a CSV file.
POSE_COLUMNS = ("roll", *_POINT_COLUMNS)


class Writer(ABC):
    """A context manager that writes whole lines."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    @abstractmethod
    def write(self, report: Report) -> None:
        """Write a report, if the format has a place for its kind."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stream.flush()

    def _line(self, text: str) -> None:
        self._stream.write(text + "\n")
        self._stream.flush()


class JsonLines(Writer):
    def write(self, report: Report) -> None:
        if isinstance(report, Failure):
            self._line(json.dumps({"source": report.source, "error": report.error}))
        elif isinstance(report, Result):
            self._line(json.dumps(result_record(report)))


class Table(Writer):
    """One row a face. The source comes last, so that the columns line up without looking ahead."""

    _ROW = "{:>5} {:>5} {:>6} {:>6} {:>6}  {:<12} {:>4} {:>5}  {}"

    def __enter__(self) -> Self:
        self._line(
            self._ROW.format("x", "y", "width", "height", "score", "view", "yaw", "track", "source")
        )
        return self

    def write(self, report: Report) -> None:
        if not isinstance(report, Result):
            return
        source = printable(report.source)
        if report.frame is not None:
            source += f", frame {report.frame}"
        for face in report.faces:
            yaw = "-" if face.yaw is None else round(face.yaw)
            track = "-" if face.track is None else face.track
            self._line(
                self._ROW.format(
                    *face.box, f"{face.score:.3f}", face.view or "-", yaw, track, source
                )
            )
        if not report.faces:
            self._line(self._ROW.format(*"-----", "no face", *"--", source))


class Csv(Writer):
    """One row a face, and one for a picture or frame that has no face or that failed."""

    _COLUMNS = (
        *("source", "frame", "time", "picture_width", "picture_height"),
        *("x", "y", "width", "height", "score", "view", "yaw", "track", "error", *POSE_COLUMNS),
    )

    def __enter__(self) -> Self:
        self._rows = csv.DictWriter(self._stream, self._COLUMNS, lineterminator="\n")
        self._rows.writeheader()
        return self

    def write(self, report: Report) -> None:
        if isinstance(report, Failure):
            self._rows.writerow({"source": inert(report.source), "error": inert(report.error)})
        elif isinstance(report, Result):
            where = {"source": inert(report.source), "frame": report.frame, "time": report.time}
            where |= {"picture_width": report.width, "picture_height": report.height}
            self._rows.writerows([where | face_cells(face) for face in report.faces] or [where])
        self._stream.flush()


class Coco(Writer):
    """One JSON document. Annotations follow all the images, so they wait in a temporary file."""

    def __enter__(self) -> Self:
        self._annotations = tempfile.TemporaryFile("w+", encoding="ascii")
        self._images = self._faces = 0
        category = {"id": 1, "name": "face", "supercategory": "person"}
        self._stream.write(
            '{"info": {"description": "Faces found by facecue"}, "licenses": [],\n"categories": '
            f'[{json.dumps(category | {"keypoints": _LANDMARKS, "skeleton": []})}],\n"images": ['
        )
        return self

    def write(self, report: Report) -> None:
        if not isinstance(report, Result):
            return
        self._images += 1
        image = {"id": self._images, "file_name": report.source, **_in_video(report)}
        image |= {"width": report.width, "height": report.height}
        self._stream.write(_item(image, self._images))
        for face in report.faces:
            self._faces += 1
            annotation = {"id": self._faces, "image_id": self._images, "category_id": 1}
            self._annotations.write(_item(annotation | _coco_fields(face), self._faces))

    def __exit__(self, *failure: object) -> None:
        """Ctrl-C is how a camera's run ends; any other failure leaves the document unclosed."""
        with self._annotations:
            if failure[0] in (None, KeyboardInterrupt):
                self._stream.write('\n],\n"annotations": [')
                self._annotations.seek(0)
                shutil.copyfileobj(self._annotations, self._stream)
                self._line("\n]}")


FORMATS: dict[str, type[Writer]] = {"table": Table, "jsonl": JsonLines, "csv": Csv, "coco": Coco}


def result_record(result: Result) -> dict[str, Any]:
    """A result as `jsonl` has it."""
    size = {"width": result.width, "height": result.height}
    faces = [face.to_record() for face in result.faces]
    return {"source": result.source, **_in_video(result), **size, "faces": faces}


def face_cells(face: Face) -> dict[str, Any]:
    """A face's fields by CSV column, with one number in each."""
    cells = face.to_record()
    cells |= zip(("x", "y", "width", "height"), cells.pop("box"), strict=True)
    if points := cells.pop("landmarks"):
        cells |= zip(_POINT_COLUMNS, (value for point in points for value in point), strict=True)
    return cells


def printable(text: str) -> str:
    """With control characters escaped, so that a file's name can't act on a terminal."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


def inert(text: str) -> str:
    """With an apostrophe before whatever a spreadsheet would run as a formula."""
    return _FORMULA.sub(r"\1'", text.replace("\r", r"\r"))


def _in_video(result: Result) -> dict[str, Any]:
    if result.frame is None:
        return {}
    live = {"skipped": result.skipped, "utc": result.utc} if result.live else {}
    return {"frame": result.frame, "time": result.time, **live}


def _coco_fields(face: Face) -> dict[str, Any]:
    record = {name: value for name, value in face.to_record().items() if value is not None}
    box = record.pop("box")
    if points := record.pop("landmarks", None):
        # COCO's 2 says that a point is labelled and visible.
        keypoints = [value for point in points for value in (*point, 2)]
        record |= {"keypoints": keypoints, "num_keypoints": len(points)}
    return {"bbox": box, "area": box[2] * box[3], "iscrowd": 0} | record


def _item(record: dict[str, Any], number: int) -> str:
    return ("\n" if number == 1 else ",\n") + json.dumps(record)
