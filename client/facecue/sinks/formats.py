"""Write results as they come."""

import csv
import json
import re
import shutil
import tempfile
from abc import ABC, abstractmethod
from typing import Any, Self, TextIO

from facecue.face import Face
from facecue.sinks.result import Result

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
#: Where a spreadsheet could see a formula start; in some countries it splits cells at semicolons.
_FORMULA = re.compile(r"""(^|[;\t\r\n])(?=[\s"]*[=+\-@])""")


class Writer(ABC):
    """A context manager that writes whole lines."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    @abstractmethod
    def write(self, result: Result) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stream.flush()

    def _line(self, text: str) -> None:
        self._stream.write(text + "\n")
        self._stream.flush()


class JsonLines(Writer):
    def write(self, result: Result) -> None:
        record: dict[str, Any] = {"source": result.source}
        if result.error is not None:
            record["error"] = result.error
        else:
            record |= _in_video(result) | {"width": result.width, "height": result.height}
            record["faces"] = [
                {"box": face.box, "score": face.score, **_extras(face)} for face in result.faces
            ]
        self._line(json.dumps(record))


class Table(Writer):
    """One row a face. The source comes last, so that the columns line up without looking ahead."""

    _ROW = "{:>5} {:>5} {:>6} {:>6} {:>6}  {:<12} {:>4} {:>5}  {}"

    def __enter__(self) -> Self:
        self._line(
            self._ROW.format("x", "y", "width", "height", "score", "view", "yaw", "track", "source")
        )
        return self

    def write(self, result: Result) -> None:
        if result.error is not None:
            return
        source = printable(result.source)
        if result.frame is not None:
            source += f", frame {result.frame}"
        for face in result.faces:
            yaw = "-" if face.yaw is None else round(face.yaw)
            track = "-" if face.track is None else face.track
            self._line(
                self._ROW.format(
                    *face.box, f"{face.score:.3f}", face.view or "-", yaw, track, source
                )
            )
        if not result.faces:
            self._line(self._ROW.format(*"-----", "no face", *"--", source))


class Csv(Writer):
    """One row a face, and one for a picture or frame that has no face or that failed."""

    _COLUMNS = (
        *("source", "frame", "time", "picture_width", "picture_height"),
        *("x", "y", "width", "height", "score", "view", "yaw", "track", "error"),
    )

    def __enter__(self) -> Self:
        self._rows = csv.writer(self._stream, lineterminator="\n")
        self._rows.writerow(self._COLUMNS)
        return self

    def write(self, result: Result) -> None:
        size = result.width or None, result.height or None
        start = (inert(result.source), result.frame, result.time, *size)
        faces = [(*face.box, face.score, *_extras(face).values()) for face in result.faces]
        error = inert(result.error or "")
        self._rows.writerows((*start, *face, error) for face in faces or [(None,) * 8])
        self._stream.flush()


class Coco(Writer):
    """One JSON document. Annotations follow all the images, so they wait in a temporary file."""

    def __enter__(self) -> Self:
        self._annotations = tempfile.TemporaryFile("w+", encoding="ascii")
        self._images = self._faces = 0
        self._stream.write(
            '{"info": {"description": "Faces found by facecue"}, "licenses": [],\n'
            '"categories": [{"id": 1, "name": "face", "supercategory": "person"}],\n"images": ['
        )
        return self

    def write(self, result: Result) -> None:
        if result.error is not None:
            return
        self._images += 1
        image = {"id": self._images, "file_name": result.source, **_in_video(result)}
        image |= {"width": result.width, "height": result.height}
        self._stream.write(_item(image, self._images))
        for face in result.faces:
            self._faces += 1
            annotation = {"id": self._faces, "image_id": self._images, "category_id": 1}
            box = {"bbox": face.box, "area": face.box[2] * face.box[3], "iscrowd": 0}
            extras = {name: value for name, value in _extras(face).items() if value is not None}
            self._annotations.write(
                _item({**annotation, **box, "score": face.score, **extras}, self._faces)
            )

    def __exit__(self, *failure: object) -> None:
        """Ctrl-C is how a camera's run ends; any other failure leaves the document unclosed."""
        with self._annotations:
            if failure[0] in (None, KeyboardInterrupt):
                self._stream.write('\n],\n"annotations": [')
                self._annotations.seek(0)
                shutil.copyfileobj(self._annotations, self._stream)
                self._line("\n]}")


FORMATS: dict[str, type[Writer]] = {"table": Table, "jsonl": JsonLines, "csv": Csv, "coco": Coco}


def printable(text: str) -> str:
    """With control characters escaped, so that a file's name can't act on a terminal."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


def inert(text: str) -> str:
    """With an apostrophe before whatever a spreadsheet would run as a formula."""
    return _FORMULA.sub(r"\1'", text.replace("\r", r"\r"))


def _in_video(result: Result) -> dict[str, Any]:
    if result.frame is None:
        return {}
    live = {"skipped": result.skipped, "utc": result.utc}
    known = {name: value for name, value in live.items() if value is not None}
    return {"frame": result.frame, "time": result.time, **known}


def _extras(face: Face) -> dict[str, Any]:
    return {"view": face.view, "yaw": face.yaw, "track": face.track}


def _item(record: dict[str, Any], number: int) -> str:
    return ("\n" if number == 1 else ",\n") + json.dumps(record)
