"""A source's video as it was coded, for copying without decoding it."""

import io
import time
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, TypeAlias

import av

_MICROSECOND = Fraction(1, 1_000_000)


class Coding:
    """What a file must know about one connection's packets. It outlasts the connection."""

    def __init__(self, stream: av.VideoStream) -> None:
        self._holder = av.open(io.BytesIO(), "w", "null")
        self.template = self._holder.add_stream_from_template(stream, opaque=True)
        #: By how many frames the packets may be out of the order in which they are shown.
        self.reordered = stream.cctx.reorder_depth
        self._form = stream.cctx.name, stream.cctx.extradata, stream.cctx.width, stream.cctx.height

    def continues(self, other: "Coding") -> bool:
        """Whether one file can hold the packets of both."""
        return self._form == other._form


@dataclass(frozen=True, slots=True)
class Copied:
    """One video packet."""

    coding: Coding
    data: bytes
    key: bool
    #: When it is shown, in seconds from any origin, if the source says.
    shown: float | None
    #: When it came: as a live frame's `arrived`, or as the `time` of a file's.
    moment: float


#: Is given every video packet, on the thread that reads the source, so it must be quick.
Tap: TypeAlias = Callable[[Copied], None]


class Copier:
    """Copies the packets of one stream. Unless they are `timed`, their stamps are made up."""

    def __init__(self, stream: av.VideoStream, timed: bool = True) -> None:
        self._coding, self._timed = Coding(stream), timed

    def copy(self, packet: "av.Packet[Any]", moment: float) -> Copied:
        stamp = packet.pts if self._timed else None
        shown = None if stamp is None else stamp * float(packet.time_base)
        return Copied(self._coding, bytes(packet), packet.is_keyframe, shown, moment)


class CameraTap:
    """Makes packets for a camera that gives only pixels."""

    def __init__(self, tap: Tap, first: av.VideoFrame) -> None:
        self._tap, self._started = tap, time.monotonic()
        self._holder = av.open(io.BytesIO(), "w", "mp4")
        options = {"preset": "ultrafast", "tune": "zerolatency", "g": "30"}
        self._stream = self._holder.add_stream("libx264", 30, options)
        codec = self._stream.cctx
        codec.width, codec.height = first.width // 2 * 2, first.height // 2 * 2
        codec.time_base, codec.thread_count = _MICROSECOND, 1
        self._holder.start_encoding()
        self._copier = Copier(self._stream)

    def push(self, picture: av.VideoFrame) -> None:
        picture.time_base = _MICROSECOND
        picture.pts = round((time.monotonic() - self._started) / _MICROSECOND)
        for packet in self._stream.encode(picture):
            self._tap(self._copier.copy(packet, time.time()))
