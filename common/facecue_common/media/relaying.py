"""A video as its own packets: what a client says of it, and how either side then decodes it."""

import contextlib
import math
import struct
from collections import deque
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, NamedTuple

import av
from av.packet import PacketSideData, packet_sidedata_type_from_literal

from facecue_common.errors import InputError
from facecue_common.media.decoding import Decoder
from facecue_common.media.footage import Footage, VideoFrame
from facecue_common.media.packets import PacketDecoder
from facecue_common.media.stripping import VIDEO_CODECS, Stripper
from facecue_common.v1 import attention_pb2 as pb

#: `Footage.transposed` and `Footage.flip` for each EXIF orientation, from 1.
_TURNS = [(False, flip) for flip in (None, 1, -1, 0)] + [(True, flip) for flip in (None, 1, -1, 0)]
#: The fields of a format that are settings of FFmpeg's decoder, and the greatest value of each.
_SETTINGS = {
    "width_px": ("width", 65_535),
    "height_px": ("height", 65_535),
    "colour_primaries": ("color_primaries", 255),
    "transfer_characteristics": ("color_trc", 511),
    "matrix_coefficients": ("colorspace", 255),
    "colour_range": ("color_range", 2),
    "chroma_location": ("chroma_sample_location", 6),
    "field_order": ("field_order", 5),
    "reorder_frames": ("reorder_depth", 16),
}
_MAYBE_ABSENT = {"colour_primaries", "transfer_characteristics", "matrix_coefficients"}
#: A frame's number, orientation, two pixel shapes and reordering, and the clock before it.
_STATE = struct.Struct("<QB4IB3d")
_CHECKPOINT_FRAMES = 25
_INTRA = 1


class BarePacket(NamedTuple):
    """A packet without its metadata."""

    facts: pb.Packet
    content: bytes


class Relay:
    """Makes one pass over a video's packets ready for a decoder elsewhere."""

    def __init__(self, decoder: Decoder) -> None:
        """The decoder must be new, and its codec one of `VIDEO_CODECS`."""
        self._decoder, codec, footage = decoder, decoder.stream.cctx, decoder.footage
        self._stripper, self._configuration = Stripper(codec.name), b""
        self.format = pb.VideoFormat(
            codec=codec.name,
            configuration=self._stripper.configure(codec.extradata or b""),
            tick_seconds=float(decoder.stream.time_base),
            origin_seconds=decoder.origin,
            frames_a_second=_encode_ratio(footage.rate),
            pixel_shape=_encode_ratio(footage.pixel_shape),
            codec_pixel_shape=_encode_ratio(codec.sample_aspect_ratio),
            crop_px=footage.crop,
        )
        with contextlib.suppress(UnicodeError):
            self.format.codec_tag = codec.codec_tag
        for field, (setting, most) in _SETTINGS.items():
            if 0 <= (value := getattr(codec, setting)) <= most:
                setattr(self.format, field, value)
        if matrix := codec.coded_side_data.get("display_matrix"):
            footage.turn_by(matrix)
            self.format.orientation = _orientation(footage)
        self._first = True

    def bare(self, packet: "av.Packet[Any]") -> BarePacket:
        """The next packet. The first may complete the format."""
        content = bytes(packet)
        facts = pb.Packet(
            pts_ticks=packet.pts,
            dts_ticks=packet.dts,
            duration_ticks=packet.duration,
            key=packet.is_keyframe,
            hidden=packet.is_discard,
        )
        if packet.has_sidedata("new_extradata"):
            record = bytes(packet.get_sidedata("new_extradata"))
            self._configuration = facts.configuration = self._stripper.configure(record)
        if self._first and self.format.codec == "mjpeg" and b"Exif\0\0" in content:
            self._take_orientation(packet)
        self._first = False
        content = self._stripper.strip(content)
        facts.size_bytes = len(content)
        return BarePacket(facts, content)

    def as_first(self, packet: BarePacket) -> BarePacket:
        """The latest packet, with all that a decoder would have had from those before it."""
        facts, content = pb.Packet(), self._stripper.lasting() + packet.content
        facts.CopyFrom(packet.facts)
        facts.size_bytes, facts.configuration = len(content), self._configuration
        return BarePacket(facts, content)

    def _take_orientation(self, packet: "av.Packet[Any]") -> None:
        """Motion JPEG may have it in EXIF data, which does not travel."""
        footage = Footage(threads=1)
        with contextlib.suppress(InputError):
            list(PacketDecoder(av.CodecContext.create("mjpeg", "r"), footage, 1).decode(packet))
        self.format.orientation = self.format.orientation or _orientation(footage)


class _Origin(NamedTuple):
    """What FFmpeg hands on from a packet to its picture."""

    packet: int
    hidden: bool


class RelayedDecoder(PacketDecoder):
    """A `PacketDecoder` set up as the client's would be. What it is given is checked first.

    Args:
        checkpoint: where the packets start, if not at the start of the video.
    """

    def __init__(
        self, format_: pb.VideoFormat, most_pixels: int, checkpoint: pb.Checkpoint | None = None
    ) -> None:
        if format_.codec not in VIDEO_CODECS:
            raise InputError(f"its codec must be one of {', '.join(VIDEO_CODECS)}")
        unit, origin = format_.tick_seconds, format_.origin_seconds
        if not (0 < unit < 1e9 and abs(origin) < 1e15):
            raise InputError("its tick or its origin is not a time")
        codec: Any = av.CodecContext.create(format_.codec, "r")
        codec.extradata, codec.copy_opaque = format_.configuration or None, True
        for field, (setting, most) in _SETTINGS.items():
            if (value := getattr(format_, field)) > most:
                raise InputError(f"its {field} must be at most {most}")
            if field not in _MAYBE_ABSENT or format_.HasField(field):
                setattr(codec, setting, value)
        if len(tag := format_.codec_tag) == 4 and tag.isascii():
            codec.codec_tag = tag
        if shape := _decode_ratio(format_.codec_pixel_shape):
            codec.sample_aspect_ratio = shape
        footage = footage_of(format_)
        footage.threads = 1
        super().__init__(codec, footage, unit, origin, most_pixels=most_pixels)
        self._turned, self._units = bool(format_.orientation), Stripper(format_.codec)
        self._units.configure(format_.configuration)
        self._packets = checkpoint.packet if checkpoint else 0
        #: Pictures are left out until this packet's has come.
        self._awaited = checkpoint.packet if checkpoint else None
        #: Each with the number of its frame, until that frame has been given.
        self._checkpoints: deque[tuple[int, pb.Checkpoint]] = deque(maxlen=4)
        self._checkpoint_due = 0
        if checkpoint:
            self._restore(checkpoint.state)

    def take(self, facts: pb.Packet, content: bytes) -> list[VideoFrame]:
        """The frames that this packet completes."""
        self._packets += 1
        if not content:
            return list(self.decode(None))
        packet = av.Packet(len(content))
        # Copied, because FFmpeg reads a little past a packet's end, and expects zeros there.
        packet.update(content)
        packet.pts = facts.pts_ticks if facts.HasField("pts_ticks") else None
        packet.dts = facts.dts_ticks if facts.HasField("dts_ticks") else None
        packet.duration, packet.is_keyframe = max(facts.duration_ticks, 0), facts.key
        packet.opaque = _Origin(self._packets - 1, facts.hidden)
        if record := facts.configuration:
            side = PacketSideData(packet_sidedata_type_from_literal("new_extradata"), len(record))  # type: ignore[call-arg]
            side.update(record)
            self._units.configure(record)
            packet.set_sidedata(side)
        return list(self.decode(packet))

    def describe(self, frame: VideoFrame) -> pb.SourceFrame:
        """All that a client needs to know of a frame but its targets."""
        described = pb.SourceFrame(
            number=frame.number,
            time_seconds=frame.time,
            duration_seconds=frame.duration,
            width_px=frame.picture.width,
            height_px=frame.picture.height,
            orientation=_orientation(self.footage),
            pixel_shape=None if frame.pixel_shape == 1 else _encode_ratio(frame.pixel_shape),
            concealed=bool(frame.picture.decode_error_flags),
        )
        for number, checkpoint in self._checkpoints:
            if number == frame.number:
                described.checkpoint.CopyFrom(checkpoint)
        return described

    def _may_resize(self, packet: "av.Packet[Any]") -> bool:
        """A client's word on which packets are key frames is not taken."""
        return not self._count or self._units.has_parameters(bytes(packet))

    def _frames(self, pictures: list[av.VideoFrame]) -> Iterator[VideoFrame]:
        for picture in pictures:
            origin = picture.opaque
            if not isinstance(origin, _Origin):
                origin = _Origin(-1, False)
            if origin.hidden or self._awaited not in (None, origin.packet):
                continue
            self._awaited = None
            whole = picture.key_frame and picture.pict_type == _INTRA and origin.packet > 0
            if whole and self._count >= self._checkpoint_due and not picture.decode_error_flags:
                self._checkpoint_due = self._count + _CHECKPOINT_FRAMES
                checkpoint = pb.Checkpoint(packet=origin.packet, state=self._state())
                self._checkpoints.append((self._count, checkpoint))
            yield from super()._frames([picture])

    def _state(self) -> bytes:
        shapes = [_encode_ratio(shape) for shape in (self._shape, self._codecs_shape)]
        return _STATE.pack(
            self._count,
            _orientation(self.footage) if self._turned else 0,
            *(term for shape in shapes for term in (shape.numerator, shape.denominator)),
            self._codec.reorder_depth,
            *self._clock.state,
        )

    def _restore(self, state: bytes) -> None:
        try:
            self._count, turn, a, b, c, d, depth, shift, last, expected = _STATE.unpack(state)
        except struct.error:
            raise InputError("its checkpoint is not one of this server's") from None
        if not math.isfinite(shift + expected + max(last, 0)) or depth > 16 or self._count >> 62:
            raise InputError("its checkpoint is not one of this server's")
        _turn(self.footage, turn)
        self._turned, self._codec.reorder_depth = bool(turn), depth
        self._shape = _decode_ratio(pb.Ratio(numerator=a, denominator=b)) or Fraction(1)
        self._codecs_shape = _decode_ratio(pb.Ratio(numerator=c, denominator=d))
        self._clock.state = shift, last, expected


def footage_of(format_: pb.VideoFormat) -> Footage:
    if len(format_.crop_px) not in (0, 4):
        raise InputError("its crop must have four sides")
    footage = Footage(
        _decode_ratio(format_.frames_a_second) or Footage.rate,
        _decode_ratio(format_.pixel_shape) or Footage.pixel_shape,
        crop=tuple(format_.crop_px) or Footage.crop,
    )
    _turn(footage, format_.orientation)
    return footage


def complete(frame: VideoFrame, described: pb.SourceFrame) -> VideoFrame:
    """Give a frame that has not been decoded here the size that the server found."""
    _turn(frame.footage, described.orientation)
    frame.stored_size = described.width_px, described.height_px
    if described.HasField("pixel_shape"):
        frame.pixel_shape = _decode_ratio(described.pixel_shape) or frame.pixel_shape
    return frame


def _orientation(footage: Footage) -> int:
    return _TURNS.index((footage.transposed, footage.flip)) + 1


def _turn(footage: Footage, orientation: int) -> None:
    if orientation > len(_TURNS):
        raise InputError(f"its orientation must be from 1 to 8, not {orientation}")
    footage.transposed, footage.flip = _TURNS[max(orientation - 1, 0)]


def _encode_ratio(ratio: Any) -> pb.Ratio:
    if not ratio or ratio.numerator < 0:
        return pb.Ratio()
    return pb.Ratio(numerator=ratio.numerator, denominator=ratio.denominator)


def _decode_ratio(ratio: pb.Ratio) -> Fraction | None:
    usable = 0 < ratio.numerator < 2**31 and 0 < ratio.denominator < 2**31
    return Fraction(ratio.numerator, ratio.denominator) if usable else None
