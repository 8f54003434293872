"""The video files that a run writes."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeAlias

from facecue.run.sources import Source
from facecue.sinks.outputs import OutputFolder
from facecue.sinks.shelf import Shelf, live_path
from facecue_common.arrays import Image
from facecue_common.atomic import atomically
from facecue_common.errors import InputError
from facecue_common.media.decoding import VideoFrame
from facecue_common.media.encoding import Encoder

#: Writes an image in a frame's place.
Record: TypeAlias = Callable[[VideoFrame, Image], None]
#: Seconds in one file of a live recording.
PIECE = 60


@contextlib.contextmanager
def recording(
    path: Path, first: VideoFrame, threads: int | None, whole: bool = False
) -> Iterator[Record]:
    """A file's copy. It is kept if the run is stopped, and unless `whole`, if the input fails."""
    ending = None
    with atomically(path) as partial, contextlib.closing(Encoder(partial, first, threads)) as file:
        try:
            yield file.write
        except BaseException as error:
            if not file.frames or isinstance(error, OSError | InputError if whole else OSError):
                raise
            ending = error
    if ending:
        raise ending


@contextlib.contextmanager
def live_recording(
    folder: OutputFolder, source: Source, shelf: Shelf, threads: int | None
) -> Iterator[Record]:
    """Files of about a minute, each named by the time of its start."""
    file, started = None, 0.0

    def record(frame: VideoFrame, image: Image) -> None:
        nonlocal file, started
        if not file or frame.time - started >= PIECE or file.size >= shelf.piece:
            piece.close()
            shelf.make_room()
            path = live_path(folder, source, frame.utc or "", ".mp4")
            file, started = Encoder(path, frame, threads, live=True), frame.time
            piece.callback(shelf.add, path)
            piece.callback(file.close)
        file.write(frame, image)

    with contextlib.ExitStack() as piece:
        yield record
