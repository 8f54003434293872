"""Read a file's packets, and write packets to a file, without decoding them."""

import contextlib
import heapq
import math
from collections.abc import Generator
from fractions import Fraction
from pathlib import Path

import av

from facecue.video.feeds import STALL
from facecue.video.taps import Coding, Copied, Copier
from facecue.video.urls import open_container
from facecue_common.media.decoding import video_streams
from facecue_common.media.packets import Clock
from facecue_common.media.stripping import Stripper

_TICKS = 90_000
#: A longer step between two packets, in seconds, is a break or a clock that was set. It is cut out.
_LONGEST_STEP = 5
#: The seconds given to a frame of which nothing better is known.
_STEP = 0.04
_IN_MP4 = {"h264", "hevc", "av1", "vp9", "mpeg4", "mjpeg"}
#: Written in pieces, so that it plays even after a power cut.
_PIECES = {"movflags": "frag_keyframe+delay_moov+hybrid_fragmented", "flush_packets": "1"}


def stored_packets(location: str, certificate: Path | None) -> Generator[Copied, None, None]:
    """The video packets of a file, here or on a server, as far as they can be read."""
    with (
        contextlib.suppress(av.FFmpegError),
        open_container(location, STALL, certificate)
        if "://" in location
        else av.open(Path(location)) as file,
    ):
        stream = video_streams(file)[0]
        copier, unit = Copier(stream), float(stream.time_base)
        clock = Clock(max(file.start_time or 0, 0) / av.time_base)
        for packet in file.demux(stream):
            if packet.size:
                yield copier.copy(
                    packet, clock.time(packet.dts, unit, (packet.duration or 0) * unit)
                )


def suffix_for(coding: Coding) -> str:
    return ".mp4" if coding.template.cctx.codec.canonical_name in _IN_MP4 else ".mkv"


class PacketFile:
    """A video file made of copied packets, which starts at the first key frame among them.

    `size` is the picture's, for a stream that had not told its own by the time that it was opened.
    """

    def __init__(self, path: Path, coding: Coding, size: tuple[int, int]) -> None:
        options = _PIECES if path.suffix == ".mp4" else {}
        self._file, self._coding = av.open(path, "w", container_options=options), coding
        try:
            self._stream = self._file.add_stream_from_template(coding.template, opaque=True)
        except BaseException:
            self._file.close()
            raise
        codec, self._stream.time_base = self._stream.cctx, Fraction(1, _TICKS)
        if not codec.width:
            codec.width, codec.height = size
        if codec.name == "hevc" and options:
            codec.codec_tag = "hvc1"  # Apple's players take no other.
        self._connection: Coding | None = None
        self._units = Stripper(codec.name) if codec.name in ("h264", "hevc") else None
        if self._units:
            self._units.configure(codec.extradata or b"")
        #: Headers that came without their picture, as when a camera dies: decoders refuse them so.
        self._headers = b""
        self._shift, self._latest, self._moment = 0.0, -_STEP, 0.0
        # Cameras' decoding times are often missing or wrong. The times at which the frames are
        # shown serve as well, sorted and delayed by as many frames as can be out of order.
        self._unused = [round(index * _STEP * _TICKS) for index in range(-coding.reordered, 0)]
        self._decoded = -(2**31)

    def write(self, copied: Copied) -> None:
        """Packets of a later connection are left out unless they are coded in the same way."""
        fresh = copied.coding is not self._connection
        if fresh and not (copied.key and copied.coding.continues(self._coding)):
            return
        if self._units and self._units.lacks_picture(copied.data):
            self._headers = copied.data
            return
        packet, self._headers = av.Packet(self._headers + copied.data), b""
        shown = round(self._time_of(copied, fresh) * _TICKS)
        self._decoded = max(heapq.heappushpop(self._unused, shown), self._decoded + 1)
        packet.stream, packet.time_base = self._stream, Fraction(1, _TICKS)
        packet.pts, packet.dts = max(shown, self._decoded), self._decoded
        packet.duration, packet.is_keyframe = round(_STEP * _TICKS), copied.key
        self._file.mux(packet)
        self._connection = copied.coding

    def close(self) -> None:
        self._file.close()

    def _time_of(self, copied: Copied, fresh: bool) -> float:
        waited, self._moment = copied.moment - self._moment, copied.moment
        if copied.shown is None:
            time = self._latest + (waited if not fresh and 0 < waited < _LONGEST_STEP else _STEP)
            self._shift = math.inf
        else:
            if fresh or abs(copied.shown + self._shift - self._latest) > _LONGEST_STEP:
                self._shift = self._latest + _STEP - copied.shown
            time = copied.shown + self._shift
        self._latest = max(self._latest, time)
        return time
