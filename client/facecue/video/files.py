"""Read every frame of a video file."""

import contextlib
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import av
from av.container import InputContainer

from facecue_common.errors import InputError
from facecue_common.media.decoding import Decoder, VideoFrame

#: A file whose packets stop this many seconds short of its stated length has been cut off.
_SHORTFALL = 1
#: Pixels decoded in one go by the thread that reads ahead: small frames cost less in bunches.
_BUNCH = 2_000_000


@contextlib.contextmanager
def open_video(
    path: str | Path, threads: int | None = None, sound: bool = False
) -> Iterator[Iterator[VideoFrame]]:
    """Give a file's frames. If it is damaged, those that can be read come before the error."""
    try:
        if not Path(path).stat().st_size:
            raise InputError(f"{path} is empty")
        # A playlist posing as a video must not reach the network.
        options = {"protocol_whitelist": "file", "fflags": "-genpts"}
        container = av.open(Path(path).absolute(), container_options=options)
    except OSError as error:
        raise InputError(f"can't read {path}: {error.strerror}") from error
    except av.FFmpegError as error:
        raise InputError(f"{path} is damaged, unfinished or not a video") from error
    with container:
        frames = every_frame(container, str(path), threads, sound)
        with contextlib.closing(frames if threads == 1 else _ahead(frames)) as opened:
            yield opened


def every_frame(
    container: InputContainer, name: str, threads: int | None, sound: bool, local: bool = True
) -> Generator[VideoFrame, None, None]:
    """The frames of a container that has an end."""
    # One frame is held back, to take the sound that follows the last.
    held, end, problem = None, 0.0, None
    try:
        decoder = Decoder(container, threads, sound, local)
        for packet in container.demux():
            if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                end = max(end, (stamp + (packet.duration or 0)) * float(packet.time_base))
            for frame in decoder.decode(packet):
                if held:
                    yield held
                held = frame
        stated = (container.duration or 0) / av.time_base
        if container.duration_estimation_method == "stream" and end < stated - _SHORTFALL:
            problem = f"it is cut off after {end:.1f} of its {stated:.1f} seconds"
        elif decoder.damaged:
            problem = f"{decoder.damaged} of its frames are damaged"
        elif not held:
            problem = "it holds no frame that can be decoded"
    except InputError as error:
        problem = str(error)
    except av.FFmpegError as error:
        problem = error.strerror
    if held:
        held.sound += decoder.sound
        yield held
    if problem:
        raise InputError(f"can't read {'all of ' if held else ''}{name}: {problem}")


def _ahead(frames: Iterator[VideoFrame]) -> Generator[VideoFrame, None, None]:
    """The same frames, decoded and converted on another thread while the caller works."""
    ready: deque[VideoFrame] = deque()

    def read(count: int) -> int:
        pixels = 0
        for frame in islice(frames, count):
            pixels = frame.image.size // 3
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
