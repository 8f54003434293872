"""One unbroken connection to a camera or a network stream."""

import contextlib
import threading
import time
from collections.abc import Iterator
from typing import NamedTuple

import av
import cv2
import numpy as np
from av.container import InputContainer

from facecue.video.addresses import public_name
from facecue.video.files import every_frame
from facecue.video.proxies import proxy_options
from facecue_common.errors import InputError
from facecue_common.media.decoding import Decoder, Footage, VideoFrame

#: Seconds without a picture after which a connection counts as lost.
STALL = 5.0
#: A playlist's pictures come in pieces of several seconds, so its silences may be this much longer.
_PLAYLIST_PATIENCE = 6
#: When decoding is this many seconds behind the stream, it jumps to the next key frame.
_BACKLOG = 0.5
#: Formats without timestamps, for which FFmpeg makes some up; so too any named `*_pipe`.
_UNTIMED = {"mpjpeg", "mjpeg", "h264", "hevc", "image2"}
_QUICK_START = {"analyzeduration": "500000", "fpsprobesize": "0"}
#: Before any frame these mean a wrong address or password; trying on could lock an account.
_HOPELESS = (av.HTTPUnauthorizedError, av.HTTPForbiddenError, av.ProtocolNotFoundError)


class BrokenFeedError(Exception):
    """Its message gives the cause, and never the address."""

    def __init__(self, cause: str, hopeless: bool = False) -> None:
        super().__init__(cause)
        #: Whether a source that fails like this from the start is not worth another try.
        self.hopeless = hopeless


class Feed(NamedTuple):
    """Frame numbers and times count from the start of the connection."""

    frames: Iterator[VideoFrame]
    #: Whether this is a file with an end, of which no frame is to be skipped.
    whole: bool = False
    #: Whether the frames' times are real ones.
    timed: bool = False


@contextlib.contextmanager
def open_camera(location: str) -> Iterator[Feed]:
    """A camera by its number or its device."""
    is_number = location.isdecimal() and len(location) < 5
    camera, footage = cv2.VideoCapture(int(location) if is_number else location), Footage()

    def frames() -> Iterator[VideoFrame]:
        number = 0
        while (read := camera.read())[0]:
            picture = av.VideoFrame.from_ndarray(np.asarray(read[1], np.uint8), "bgr24")
            yield VideoFrame(number, 0, float(1 / footage.rate), picture, footage)
            number += 1

    try:
        if not camera.isOpened():
            raise BrokenFeedError("no such camera, or it is in use or not allowed", True)
        yield Feed(frames())
    finally:
        camera.release()


@contextlib.contextmanager
def open_url(url: str, threads: int | None, sound: bool, closed: threading.Event) -> Iterator[Feed]:
    """A stream, whose frames end once `closed` is set, or a file on a server."""
    is_playlist = url.partition("?")[0].lower().endswith(".m3u8")
    stall = STALL * (_PLAYLIST_PATIENCE if is_playlist else 1)
    options = _QUICK_START | ({"live_start_index": "-1"} if is_playlist else {})
    options |= {"rtsp_flags": "prefer_tcp"} if url.startswith("rtsp") else {}
    options |= proxy_options(url)
    try:
        with av.open(url, container_options=options, timeout=stall) as container:
            kind = container.format.name
            timed = kind not in _UNTIMED and not kind.endswith("_pipe")
            if container.duration if timed else container.size and kind != "mpjpeg":
                name = public_name(url)
                yield Feed(every_frame(container, name, threads, sound, False), whole=True)
                return
            try:
                decoder = Decoder(container, threads, sound, local=False)
            except InputError as error:
                raise BrokenFeedError(str(error), True) from None
            frames = _keeping_up(container, decoder, stall, closed)
            yield Feed(_at_their_times(frames, closed) if is_playlist else frames, timed=timed)
    except av.ExitError:
        raise BrokenFeedError(f"nothing came for {stall:g} seconds") from None
    except av.FFmpegError as error:
        # An RTSP server, or a playlist's, gives 404 until the camera publishes.
        missing = isinstance(error, av.HTTPNotFoundError) and url[:4] == "http" and not is_playlist
        # FFmpeg's full message holds the address, password included.
        raise BrokenFeedError(
            str(error.strerror), missing or isinstance(error, _HOPELESS)
        ) from None


def _keeping_up(
    container: InputContainer, decoder: Decoder, stall: float, closed: threading.Event
) -> Iterator[VideoFrame]:
    """Decode a stream, leaving out what the machine is too slow for."""
    backlog, jumping, jumped, seen, stamp = 0.0, False, 0, time.monotonic(), None
    for packet in container.demux():
        now = time.monotonic()
        if closed.is_set():
            return
        if packet.stream is decoder.stream:
            seen, before, stamp = now, stamp, packet.dts
            step = float(1 / decoder.footage.rate)
            if before is not None and stamp is not None:
                step = (stamp - before) * float(packet.time_base)
            backlog = max(backlog - max(step, 0), 0)
            jumping = backlog > _BACKLOG or (jumping and not packet.is_keyframe)
            if jumping:
                jumped += 1
                continue
        elif now - seen > stall:
            raise BrokenFeedError(f"no picture came for {stall:g} seconds")
        frames = list(decoder.decode(packet))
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
