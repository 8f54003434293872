"""Read every frame of a video file."""

import contextlib
import logging
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from facecue_common.errors import InputError
from facecue_common.media.decoding import Decoder, VideoFrame, video_streams
from facecue_common.media.packets import LIMITED

#: Pixels decoded in one go by the thread that reads ahead: small frames cost less in bunches.
_BUNCH = 2_000_000
#: FFmpeg also plays text as if it were video, and follows lists to other files.
_NOT_VIDEO = {"tty", "bin", "xbin", "adf", "idf", "concat", "hls", "dash", "imf", "vobsub"}
#: What FFmpeg finds in a still picture; so too any format named `*_pipe`.
_STILLS = {"image2", "ico", "gif", "apng", "fits", "alias_pix", "brender_pix", "frm", "txd", "iff"}

_log = logging.getLogger(__name__)


@contextlib.contextmanager
def open_video(
    path: str | Path, threads: int | None = None, sound: bool = False, quiet: bool = False
) -> Iterator[Iterator[VideoFrame]]:
    """Give a file's frames. If it is damaged, those that can be read come before the error.

    With `sound` they hold all that a copy needs. Unless `quiet`, what is left out is logged.
    """
    with open_file(path) as container:
        largest = _largest_frame(path) if sound else (0, 0)
        frames = every_frame(container, str(path), threads, sound, True, largest, quiet)
        with contextlib.closing(frames if threads == 1 else _ahead(frames)) as opened:
            yield opened


def is_video(path: str | Path, quickly: bool = False) -> bool:
    """Whether FFmpeg finds moving pictures in a file, whatever its name.

    To tell `quickly`, it looks at the first 64 kB and not the first megabyte.
    """
    try:
        with open_file(path, formatprobesize=str(2**16 if quickly else 2**20)) as container:
            kind = container.format.name
            if kind in _STILLS or kind.endswith("_pipe") or container.probe_score <= 25:
                return False
            # A HEIC or AVIF picture is an MP4 file without a length.
            return bool(video_streams(container)) and bool(container.duration or "mp4" not in kind)
    except InputError:
        return False


def open_file(path: str | Path, **settings: str) -> InputContainer:
    settings |= {"protocol_whitelist": "file", "format_whitelist": _formats(), "fflags": "-genpts"}
    try:
        if not Path(path).stat().st_size and Path(path).is_file():
            raise InputError(f"{path} is empty")
        return av.open(Path(path).absolute(), options=LIMITED, container_options=settings)
    except OSError as error:
        raise InputError(f"can't read {path}: {error.strerror}") from error
    except av.FFmpegError as error:
        raise InputError(f"{path} is damaged, unfinished or not a video") from error


@cache
def _formats() -> str:
    return ",".join(sorted(av.formats_available - _NOT_VIDEO))


def _largest_frame(path: str | Path) -> tuple[int, int]:
    """The greatest width and height among the key frames, which is where a size changes."""
    width = height = 0
    with open_file(path) as container, contextlib.suppress(av.FFmpegError, InputError):
        stream = Decoder(container, 1, False).stream
        stream.cctx.skip_frame = "NONKEY"
        for packet in container.demux(stream):
            if packet.is_keyframe or not packet.size:
                with contextlib.suppress(av.FFmpegError):
                    for picture in stream.decode(packet):
                        width, height = max(width, picture.width), max(height, picture.height)
    return width, height


def every_frame(
    container: InputContainer,
    name: str,
    threads: int | None,
    sound: bool,
    local: bool = True,
    largest: tuple[int, int] = (0, 0),
    quiet: bool = False,
) -> Generator[VideoFrame, None, None]:
    """The frames of a container that has an end."""
    # One frame is held back, to take the sound that follows the last.
    held, problem = None, None
    try:
        reading = Reading(container, name, Decoder(container, threads, sound, local), quiet)
        decoder = reading.decoder
        decoder.footage.largest = largest
        reading.announce()
        for packet in reading.packets():
            for frame in decoder.decode(packet):
                if held:
                    yield held
                held = frame
        concealed = bool(held.picture.decode_error_flags) if held else None
        problem = reading.problem(decoder.video.damaged, concealed)
    except InputError as error:
        problem = str(error)
    except av.FFmpegError as error:
        problem = error.strerror
    if held:
        held.sound += decoder.sound
        yield held
    if problem:
        raise unreadable(name, problem, partly=bool(held))


def unreadable(name: str, problem: str, partly: bool) -> InputError:
    return InputError(f"can't read {'all of ' if partly else ''}{name}: {problem}")


class Reading:
    """One pass over a container, whoever decodes it. Unless `quiet`, it logs what is amiss."""

    def __init__(self, container: InputContainer, name: str, decoder: Decoder, quiet: bool) -> None:
        self._container, self.decoder, self._quiet = container, decoder, quiet
        self._printed, self._end = name if name.isprintable() else ascii(name), 0.0

    def announce(self) -> None:
        for track in () if self._quiet else self.decoder.left_out:
            _log.warning("facecue: %s: left out %s", self._printed, track)

    def packets(self) -> Iterator["av.Packet[Any]"]:
        """Those of all streams."""
        for packet in self._container.demux():
            if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                end = (stamp + (packet.duration or 0)) * float(packet.time_base)
                self._end = max(self._end, end)
            yield packet

    def problem(self, damaged: int, last_concealed: bool | None) -> str | None:
        """What is wrong, once all has been read. `last_concealed` is None if there was no frame."""
        if stated := _promised(self._container, self.decoder, self._end):
            return f"it is cut off after {min(self._end, stated):.1f} of its {stated:.1f} seconds"
        if damaged:
            return f"{damaged} of its frames are damaged"
        if last_concealed is None:
            return "it holds no frame that can be decoded"
        if last_concealed and not self._quiet:
            message = "facecue: %s ends within a frame, so it may have been cut off"
            _log.warning(message, self._printed)
        return None


def _promised(container: InputContainer, decoder: Decoder, end: float) -> float | None:
    """The length that a file states, if its packets, which stop at `end`, fall short of it."""
    stream, stated = decoder.stream, decoder.footage.length
    if container.format.name == "avi":
        # FFmpeg shortens an AVI's length to suit the file's size, but leaves its count of frames.
        stated = max(stated, stream.frames * float(stream.time_base))
    elif container.duration_estimation_method != "stream":
        return None
    # Containers round their length, and some don't say for how long the last frame is shown.
    slack = min(max(stated / 10, 1.5 / decoder.footage.rate, 0.1), 1)
    if "mp4" in container.format.name and len(index := stream.index_entries) and container.size:
        # Its index says to the byte where the last frame ends.
        last, slack = index[len(index) - 1], 1
        if last.pos + last.size > container.size:
            return stated
    return stated if end < stated - slack else None


def _ahead(frames: Iterator[VideoFrame]) -> Generator[VideoFrame, None, None]:
    """The same frames, decoded on another thread while the caller works."""
    ready: deque[VideoFrame] = deque()

    def read(count: int) -> int:
        pixels = 0
        for frame in islice(frames, count):
            pixels = frame.picture.width * frame.picture.height
            ready.append(frame)
        return pixels and min(_BUNCH // pixels + 1, 32)

    with ThreadPoolExecutor(1, "facecue-decode") as thread:
        reading = thread.submit(read, 1)
        while not reading.exception() and (count := reading.result()):
            bunch = len(ready)
            reading = thread.submit(read, count)
            for _ in range(bunch):
                yield ready.popleft()
        yield from ready
        reading.result()
