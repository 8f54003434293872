"""Write results as they come."""

import json
from abc import ABC, abstractmethod
from dataclasses import asdict
from typing import Any, TextIO

from facecue.runs.result import Result


class Writer(ABC):
    """A context manager that writes whole lines."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    @abstractmethod
    def write(self, result: Result) -> None: ...

    def __enter__(self) -> "Writer":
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
            if result.frame is not None:
                record |= {"frame": result.frame, "time": result.time}
            record |= {"width": result.width, "height": result.height}
            record["faces"] = [asdict(face) for face in result.faces]
        self._line(json.dumps(record))


class Table(Writer):
    """One row a face. The source comes last, so that the columns line up without looking ahead."""

    _ROW = "{:>5} {:>5} {:>6} {:>6} {:>6}  {:<12} {:>4} {:>5}  {}"

    def __enter__(self) -> "Table":
        self._line(
            self._ROW.format("x", "y", "width", "height", "score", "view", "yaw", "track", "source")
        )
        return self

    def write(self, result: Result) -> None:
        if result.error is not None:
            return
        source = result.source if result.frame is None else f"{result.source}, frame {result.frame}"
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


FORMATS: dict[str, type[Writer]] = {"table": Table, "jsonl": JsonLines}
