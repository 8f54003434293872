"""A live source's recent packets: for a server to decode, and to be decoded here only on demand."""

import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import av

from facecue_common.errors import InputError
from facecue_common.media.decoding import Decoder
from facecue_common.media.footage import VideoFrame
from facecue_common.media.packets import Clock
from facecue_common.media.pixels import MAX_PIXELS
from facecue_common.media.relaying import BarePacket, Relay, RelayedDecoder

#: Once a key frame is this many packets or bytes old, each packet is decoded as it comes, and only
#: the last few are kept.
_LONGEST_RUN, _LARGEST_RUN, _FEW = 600, 32 << 20, 64
#: A decoder this many packets short of a key frame does better to go on than to start there.
_NEARLY = 8


class NoPictureError(InputError):
    """The packets so far give no frame."""


@dataclass(slots=True, eq=False)
class HeldPacket:
    history: "History"
    index: int
    #: On the monotonic clock.
    arrived: float
    bare: BarePacket
    #: If decoding can start here: the packet as a new decoder needs it.
    opening: BarePacket | None
    before: "HeldPacket | None"

    def following(
        self, last: "HeldPacket | None", keys: int = 1
    ) -> tuple[list[BarePacket], bool, float]:
        """What brings a decoder from its `last` packet to this one, or nothing if that is gone.

        Also whether the decoder must start anew, at the key frame this many back, and when the
        first of the packets came.
        """
        usable = last is not None and last.history is self.history and last.index < self.index
        if usable and self.history.format.codec == "mjpeg":
            return [self.bare], False, self.arrived
        packets, packet = deque[BarePacket](), self
        while True:
            near = usable and last is not None and packet.index - last.index <= _NEARLY
            keys -= bool(packet.opening)
            if packet.opening and (not packet.before or (keys <= 0 and not near)):
                return [packet.opening, *packets], True, packet.arrived
            packets.appendleft(packet.bare)
            if not packet.before:
                return [], True, packet.arrived
            if packet.before is last:
                return list(packets), False, packet.arrived
            packet = packet.before


class History:
    """Holds one connection's video packets, back to the key frame before the last."""

    def __init__(self, decoder: Decoder) -> None:
        self._decoder, self._relay = decoder, Relay(decoder)
        self.format = self._relay.format
        self._newest: HeldPacket | None = None
        self._key: HeldPacket | None = None
        self._recent: deque[HeldPacket] = deque(maxlen=_FEW)
        self._run = self._run_bytes = self._frames = 0
        self._clock = Clock(decoder.origin)
        #: The decoder here, its last packet, and its newest frame.
        self._own: RelayedDecoder | None = None
        self._reached: HeldPacket | None = None
        self._frame: VideoFrame | None = None
        self._decoding = threading.Lock()

    def held(self, packets: Iterable["av.Packet[Any]"]) -> Iterator["av.Packet[Any]"]:
        """Pass on the packets of all streams. Each then goes to `decoded` or to `deferred`."""
        for packet in packets:
            if packet.stream is self._decoder.stream and packet.size:
                self._hold(packet)
            yield packet

    def decoded(self, packet: "av.Packet[Any]") -> list[VideoFrame]:
        """The frames that it completes, with their pixels and sound."""
        frames = list(self._decoder.decode(packet))
        if frames and packet.size:
            frames[-1].packet = self._newest
        return frames

    def deferred(self, packet: "av.Packet[Any]") -> list[VideoFrame]:
        """A frame that stands for whichever is the newest after this packet."""
        if packet.stream is not self._decoder.stream or not packet.size or not self._newest:
            return []
        footage, unit = self._decoder.footage, self.format.tick_seconds
        duration = (packet.duration or 0) * unit or float(1 / footage.rate)
        # A frame comes out of a decoder at about the time at which a later one goes in.
        moment = self._clock.time(packet.pts if packet.dts is None else packet.dts, unit, duration)
        decode = partial(self._newest_frame, self._newest)
        frame = VideoFrame(self._frames, moment, duration, decode, footage, packet=self._newest)
        self._frames += 1
        if self._too_long:
            try:
                _ = frame.picture
            except NoPictureError:
                return []
        return [frame]

    @property
    def _too_long(self) -> bool:
        return self._run >= _LONGEST_RUN or self._run_bytes >= _LARGEST_RUN

    def _hold(self, packet: "av.Packet[Any]") -> None:
        bare, before = self._relay.bare(packet), self._newest
        starts = packet.is_keyframe or not before or self.format.codec == "mjpeg"
        opening = self._relay.as_first(bare) if starts else None
        index = before.index + 1 if before else 0
        held = HeldPacket(self, index, time.monotonic(), bare, opening, before)
        if self._too_long and self._recent[0] is not before:
            self._recent[0].before = None
        if starts:
            if self._key:
                self._key.before = None
            self._key, self._run, self._run_bytes = held, 0, 0
            self._recent.clear()
        self._run, self._run_bytes = self._run + 1, self._run_bytes + len(bare.content)
        self._recent.append(held)
        self._newest = held

    def _newest_frame(self, packet: HeldPacket) -> VideoFrame:
        with self._decoding:
            # Just after a key frame, the newest may still be one from before it.
            for keys in (1, 2):
                if packet is not self._reached or not self._frame:
                    self._decode(packet, keys)
            if not self._frame:
                raise NoPictureError("its packets give no frame yet")
            return self._frame

    def _decode(self, packet: HeldPacket, keys: int) -> None:
        packets, anew, _ = packet.following(self._reached, keys)
        if not packets:
            # A frame from before the few packets kept is shown as the newest that was decoded.
            return
        if anew or not self._own:
            self._own, self._frame = RelayedDecoder(self.format, MAX_PIXELS), None
        for each in packets:
            self._frame = [self._frame, *self._own.take(*each)][-1]
        self._reached = packet
