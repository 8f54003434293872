"""A video file whose packets go to a server, and whose frames are known by its answers."""

import contextlib
import threading
from collections.abc import Generator, Iterator
from pathlib import Path

import av

from facecue.link.base import FileRelay
from facecue.tracking.sequence import TrackedFrame, VideoSearch
from facecue.video.files import Reading, open_file, unreadable
from facecue_common.errors import InputError
from facecue_common.media.decoding import Decoder, VideoFrame
from facecue_common.media.relaying import BarePacket, Relay, complete
from facecue_common.media.stripping import VIDEO_CODECS
from facecue_common.v1 import attention_pb2 as pb


class RelayedFile:
    """The `PacketFile` of a path. Raises `InputError` unless that holds a video that can travel."""

    def __init__(self, path: str | Path) -> None:
        self._path, self._opened, self._last = path, contextlib.ExitStack(), pb.SourceFrame()
        self._used, self._problem = False, ""
        if not Path(path).is_file():
            raise InputError("a pipe can't be read again for a replay")
        self._open()

    def packets(self, start: int) -> Generator[BarePacket, None, None]:
        if self._used:
            self._open()
        self._used, video = True, self._reading.decoder.stream
        try:
            own = (packet for packet in self._reading.packets() if packet.stream is video)
            for index, packet in enumerate(own):
                bare = self._relay.bare(packet)
                if index >= start:
                    yield self._relay.as_first(bare) if index == start > 0 else bare
        except av.FFmpegError as error:
            self._problem = str(error.strerror)

    def results(
        self,
        search: VideoSearch[VideoFrame],
        relay: FileRelay,
        decoded: Iterator[VideoFrame] | None,
        stop: threading.Event,
    ) -> Iterator[TrackedFrame[VideoFrame]]:
        """As `pushed` gives them. The frames have pixels only if they are also `decoded` here."""
        if decoded is not None:
            yield from self._beside(search, relay, decoded, stop)
            return
        self._reading.announce()
        for result in search.relayed(relay, self._frame):
            yield result
            if stop.is_set():
                return
        some = bool(self._last.width_px)
        concealed = self._last.concealed if some else None
        problem = relay.problem or self._problem or self._reading.problem(relay.damaged, concealed)
        if problem:
            raise unreadable(str(self._path), problem, some)

    def close(self) -> None:
        self._opened.close()

    def _beside(
        self,
        search: VideoSearch[VideoFrame],
        relay: FileRelay,
        decoded: Iterator[VideoFrame],
        stop: threading.Event,
    ) -> Iterator[TrackedFrame[VideoFrame]]:
        def frame_for(described: pb.SourceFrame) -> VideoFrame:
            frame = next(decoded, None)
            stored = frame and (frame.picture.width, frame.picture.height)
            if not frame or stored != (described.width_px, described.height_px):
                raise unreadable(str(self._path), "the server finds other frames in it", True)
            return frame

        for result in search.relayed(relay, frame_for):
            yield result
            if stop.is_set():
                return
        # Reading on raises whatever is wrong with the file.
        if next(decoded, None):
            problem = relay.problem or "the server finds fewer frames in it"
            raise unreadable(str(self._path), problem, True)

    def _frame(self, described: pb.SourceFrame) -> VideoFrame:
        self._last, footage = described, self._reading.decoder.footage
        time, duration = described.time_seconds, described.duration_seconds
        return complete(VideoFrame(described.number, time, duration, _unread, footage), described)

    def _open(self) -> None:
        self.close()
        with contextlib.ExitStack() as stack:
            container = stack.enter_context(open_file(self._path))
            decoder = Decoder(container, 1, sound=False)
            if decoder.stream.cctx.name not in VIDEO_CODECS:
                raise InputError("its codec does not travel as it is")
            self._reading = Reading(container, str(self._path), decoder, quiet=False)
            self._relay = Relay(decoder)
            self.format, self._opened = self._relay.format, stack.pop_all()
        self._used, self._problem = False, ""


def _unread() -> VideoFrame:
    raise AssertionError("this file was opened without its pixels")
