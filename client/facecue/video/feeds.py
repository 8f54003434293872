"""One unbroken connection to a camera or a network stream."""

import contextlib
import errno
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import av
import cv2
import numpy as np
from av.container import InputContainer

from facecue.video.addresses import public_name
from facecue.video.files import every_frame
from facecue.video.taps import CameraTap, Copier, Tap
from facecue.video.trust import distrust
from facecue.video.urls import PLAYLIST_PATIENCE, named_as_playlist, open_container
from facecue_common.errors import InputError
from facecue_common.media.decoding import Decoder, Footage, VideoFrame
from facecue_common.media.stripping import VIDEO_CODECS

#: Seconds without a picture after which a connection counts as lost.
STALL = 5.0
#: macOS refuses a camera while it asks for permission, which a user gets this many seconds to give.
_PERMISSION = 120 if sys.platform == "darwin" else 0
#: When decoding is this many seconds behind the stream, it jumps to the next key frame.
_BACKLOG = 0.5
#: Formats without timestamps, for which FFmpeg makes some up; so too any named `*_pipe`.
_UNTIMED = {"mpjpeg", "mjpeg", "h264", "hevc", "image2"}
#: Formats whose stated size is that of one part.
_ENDLESS = {"mpjpeg", "hls", "sdp"}
#: Before any frame these mean a wrong address or password; trying on could lock an account.
_HOPELESS = (av.HTTPUnauthorizedError, av.HTTPForbiddenError, av.ProtocolNotFoundError)

_Packets: TypeAlias = "Iterator[av.Packet[Any]]"
_Decode: TypeAlias = "Callable[[av.Packet[Any]], Iterable[VideoFrame]]"


class BrokenFeedError(Exception):
    """Its message gives the cause, and never the address."""

    def __init__(self, cause: str, hopeless: bool = False, patience: float = 0) -> None:
        super().__init__(cause)
        #: Whether a source that fails like this from the start is not worth another try, once it
        #: has been tried for `patience` seconds.
        self.hopeless, self.patience = hopeless, patience


class Feed(NamedTuple):
    """Frame numbers and times count from the start of the connection."""

    frames: Iterator[VideoFrame]
    #: Whether this is a file with an end, of which no frame is to be skipped.
    whole: bool = False
    #: Whether the frames' times are real ones.
    timed: bool = False


@contextlib.contextmanager
def open_camera(location: str, tap: Tap | None = None) -> Iterator[Feed]:
    """A camera by its number or its device."""
    is_number = location.isdecimal() and len(location) < 5
    camera, footage = cv2.VideoCapture(int(location) if is_number else location), Footage()

    def frames() -> Iterator[VideoFrame]:
        number, coder = 0, None
        while (read := camera.read())[0]:
            picture = av.VideoFrame.from_ndarray(np.asarray(read[1], np.uint8), "bgr24")
            if tap:
                coder = coder or CameraTap(tap, picture)
                coder.push(picture)
            yield VideoFrame(number, 0, float(1 / footage.rate), picture, footage)
            number += 1

    try:
        if not camera.isOpened():
            raise BrokenFeedError(
                "no such camera, or it is in use or not allowed", True, _PERMISSION
            )
        yield Feed(frames())
    finally:
        camera.release()


@contextlib.contextmanager
def open_url(
    url: str,
    threads: int | None,
    sound: bool,
    closed: threading.Event,
    certificate: Path | None = None,
    tap: Tap | None = None,
    relayed: bool = False,
) -> Iterator[Feed]:
    """A stream, whose frames end once `closed` is set, or a file on a server."""
    is_playlist = named_as_playlist(url)
    stall = STALL * (PLAYLIST_PATIENCE if is_playlist else 1)
    try:
        with open_container(url, STALL, certificate) as container:
            kind, stall = container.format.name, float(container.read_timeout or stall)
            timed = kind not in _UNTIMED and not kind.endswith("_pipe")
            # A server can state a size only for what has an end.
            if (timed and container.duration) or (container.size and kind not in _ENDLESS):
                name = public_name(url)
                yield Feed(every_frame(container, name, threads, sound, False), whole=True)
                return
            try:
                decoder = Decoder(container, threads, sound, local=False)
            except InputError as error:
                raise BrokenFeedError(str(error), True) from None
            packets = _watched(container, decoder.stream, stall, closed)
            if tap:
                packets = _tapped(packets, decoder.stream, timed, tap)
            decode: _Decode = decoder.decode
            if relayed and decoder.stream.cctx.name in VIDEO_CODECS:
                # Imported here because protobuf is of no use without a server.
                from facecue_common.media.history import History

                history = History(decoder)
                packets = history.held(packets)
                decode = history.decoded if sound else history.deferred
            frames = _keeping_up(packets, decoder, decode)
            yield Feed(_at_their_times(frames, closed) if kind == "hls" else frames, timed=timed)
    except av.ExitError:
        raise BrokenFeedError(f"nothing came for {stall:g} seconds") from None
    except av.FFmpegError as error:
        if error.errno == errno.EIO and (cause := distrust(url, certificate, STALL)):
            raise BrokenFeedError(cause, True) from None
        # An RTSP server, or a playlist's, gives 404 until the camera publishes.
        missing = isinstance(error, av.HTTPNotFoundError) and url[:4] == "http" and not is_playlist
        # FFmpeg's full message holds the address, password included.
        raise BrokenFeedError(
            str(error.strerror), missing or isinstance(error, _HOPELESS)
        ) from None


def _watched(
    container: InputContainer, video: av.VideoStream, stall: float, closed: threading.Event
) -> _Packets:
    """The packets of all streams, until the picture stalls."""
    seen = time.monotonic()
    for packet in container.demux():
        if closed.is_set():
            return
        # After a timeout FFmpeg may hand over what it still holds, and would then wait once more.
        if time.monotonic() - seen >= stall:
            raise BrokenFeedError(f"no picture came for {stall:g} seconds")
        yield packet
        if packet.stream is video:
            seen = time.monotonic()


def _tapped(packets: _Packets, video: av.VideoStream, timed: bool, tap: Tap) -> _Packets:
    copier = Copier(video, timed)
    for packet in packets:
        if packet.stream is video and packet.size:
            tap(copier.copy(packet, time.time()))
        yield packet


def _keeping_up(packets: _Packets, decoder: Decoder, decode: _Decode) -> Iterator[VideoFrame]:
    """Decode a stream, leaving out what the machine is too slow for."""
    backlog, jumping, jumped, stamp = 0.0, False, 0, None
    for packet in packets:
        now = time.monotonic()
        if packet.stream is decoder.stream:
            before, stamp = stamp, packet.dts
            step = float(1 / decoder.footage.rate)
            if before is not None and stamp is not None:
                step = (stamp - before) * float(packet.time_base)
            backlog = max(backlog - max(step, 0), 0)
            jumping = backlog > _BACKLOG or (jumping and not packet.is_keyframe)
            if jumping:
                jumped += 1
                continue
        frames = list(decode(packet))
        backlog += time.monotonic() - now
        for frame in frames:
            frame.number += jumped
            yield frame


def _at_their_times(frames: Iterator[VideoFrame], closed: threading.Event) -> Iterator[VideoFrame]:
    """Spread out frames that come in bunches, of which all but the last would be skipped."""
    start = None
    for frame in frames:
        now = time.monotonic()
        if start is None or abs(start + frame.time - now) > 1:
            start = now - frame.time
        closed.wait(start + frame.time - now)
        yield frame
