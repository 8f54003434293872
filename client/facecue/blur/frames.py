"""Any page or frame of a file, by its number."""

import contextlib
import threading
from bisect import bisect_left
from collections.abc import Generator, Sequence
from pathlib import Path

import av

from facecue.video.files import every_frame, open_file
from facecue_common.arrays import Image
from facecue_common.errors import InputError
from facecue_common.media.decoding import Decoder, VideoFrame, video_streams
from facecue_common.media.pictures import open_picture

#: Recent frames are kept up to this many bytes, since stepping back would need a seek each time.
_KEPT_BYTES = 200e6
#: Frames that are read through, and not sought past; and that are kept from before the wanted one.
_READ_ON, _BEHIND = 60, 12


class Frames:
    """Reads one file at a time, and is quick near the frame before. Threads can share it."""

    def __init__(self) -> None:
        self._file: object = None
        self._kept: dict[int, Image] = {}
        self._profile: bytes | None = None
        self._reading: Generator[tuple[int, VideoFrame], None, None] | None = None
        self._next, self._turn = 0, threading.Lock()

    def get(
        self, path: Path, number: int, times: Sequence[float] | None
    ) -> tuple[Image, bytes | None]:
        """The pixels and their ICC profile. `times` are those of a video's frames."""
        with self._turn:
            if self._file != (file := (path, path.stat().st_mtime_ns)):
                self.close()
                self._file, self._kept, self._profile = file, {}, None
            if number not in self._kept:
                self._decode(path, number, times) if times else self._open(path, number)
            return self._kept[number], self._profile

    def close(self) -> None:
        if self._reading:
            self._reading.close()
        self._reading = None

    def _open(self, path: Path, number: int) -> None:
        with open_picture(path) as picture:
            if number:
                picture.turn_to(picture.pages[number])
            self._kept, self._profile = {number: picture.decode()}, picture.colour_profile

    def _decode(self, path: Path, number: int, times: Sequence[float]) -> None:
        if not (self._reading and self._next <= number < self._next + _READ_ON):
            self.close()
            self._reading = _from_before(path, number, times)
        for index, frame in self._reading:
            self._next = index + 1
            if index > number - _BEHIND:
                self._kept.pop(index, None)
                self._kept[index] = frame.image
                while len(self._kept) > max(_KEPT_BYTES / frame.image.nbytes, 1):
                    del self._kept[next(iter(self._kept))]
            if index == number:
                return
        self.close()
        raise InputError(f"{path} has no frame {number}")


def frame_times(path: Path) -> list[float]:
    """Of an MP4 file that facecue wrote, without decoding it."""
    with open_file(path) as file:
        origin = max(file.start_time or 0, 0) / av.time_base
        packets = file.demux(video_streams(file)[0])
        return sorted(float(p.pts * p.time_base) - origin for p in packets if p.pts is not None)


def _from_before(
    path: Path, wanted: int, times: Sequence[float]
) -> Generator[tuple[int, VideoFrame], None, None]:
    """Numbered frames, from the wanted one or earlier.

    After a seek, only its time tells a frame's number. Where that fails, they are counted.
    """
    given = -1
    if wanted >= _READ_ON:
        with open_file(path) as file, contextlib.suppress(av.FFmpegError):
            decoder = Decoder(file, None, False)
            file.seek(round((decoder.origin + times[wanted - _BEHIND]) * av.time_base))
            for frame in (frame for packet in file.demux() for frame in decoder.decode(packet)):
                index = min(bisect_left(times, frame.time - 1e-5), len(times) - 1)
                follows = index == given + 1 if given >= 0 else 0 < index <= wanted
                if abs(times[index] - frame.time) > 1e-5 or not follows:
                    break
                yield (given := index), frame
    with open_file(path) as file:
        counted = enumerate(every_frame(file, str(path), None, sound=False, quiet=True))
        yield from ((index, frame) for index, frame in counted if index > given)
