"""Frames made ready for the wire, in a form that can be sent again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from facecue.link.base import Compression
from facecue_common import wire
from facecue_common.frames import Frame, Look
from facecue_common.payloads import H264_SIDES, PayloadEncoder
from facecue_common.v1 import attention_pb2 as pb

if TYPE_CHECKING:
    from facecue_common.media.relaying import BarePacket

#: Small enough to stay in the processor's cache, and to show progress on a slow link.
_CHUNK_BYTES = 256 << 10
#: Frames kept for a replay are compressed from this size on, even on loopback: 720p is just under.
_LARGEST_KEPT_RAW = 1_000_000
#: JPEG takes no longer side.
_LONGEST_PICTURE = 65_000


@dataclass(frozen=True, slots=True)
class EncodedFrame:
    header: pb.FrameHeader
    payload: memoryview

    def requests(self, chunk_bytes: int) -> Iterator[pb.AttendRequest]:
        first = pb.AttendRequest(frame_header=self.header)
        return _in_chunks(first, first.frame_header, self.payload, chunk_bytes)


class EncodedPart:
    """Packets of a video, and looks at its frames. It is sent once."""

    def __init__(
        self, packets: "Sequence[BarePacket]", looks: Sequence[Look], octave: int, newest: bool
    ) -> None:
        self._first = pb.AttendRequest()
        self._payload = memoryview(b"".join([packet.content for packet in packets]))
        self.header = header = self._first.source_part
        header.payload_bytes = len(self._payload)
        header.packets.extend([packet.facts for packet in packets])
        for key, feedback, (width, height) in looks:
            header.looks.add(
                key=key,
                feedback=wire.encode_targets(feedback.scaled(0.5**octave)),
                feedback_width_px=width,
                feedback_height_px=height,
                newest=newest,
            )

    def requests(self, chunk_bytes: int) -> Iterator[pb.AttendRequest]:
        return _in_chunks(self._first, self.header, self._payload, chunk_bytes)


def _in_chunks(
    first: pb.AttendRequest, header: pb.FrameHeader | pb.SourcePart, payload: memoryview, most: int
) -> Iterator[pb.AttendRequest]:
    step = min(most, _CHUNK_BYTES)
    header.first_chunk = bytes(payload[:step])
    yield first
    for start in range(step, len(payload), step):
        yield pb.AttendRequest(frame_chunk=bytes(payload[start : start + step]))


class Packer:
    """Chooses how one stream's frames travel, by nothing that depends on timing.

    Args:
        local: whether the server is on this machine.
        kept: whether frames are kept for a replay, and so must not share the caller's pixels.
    """

    def __init__(self, compression: Compression, local: bool, video: bool, kept: bool) -> None:
        self._compression, self._local, self._video, self._kept = compression, local, video, kept
        self._encoder = PayloadEncoder()

    def restart(self) -> None:
        """The next frame is for a decoder that has had none."""
        self._encoder = PayloadEncoder()

    def pack(self, frame: Frame) -> EncodedFrame:
        header = pb.FrameHeader(
            number=frame.number,
            width_px=frame.width,
            height_px=frame.height,
            key=frame.key,
            feedback=wire.encode_targets(frame.feedback),
        )
        image, payload = frame.pyramid.image, memoryview(b"")
        if image.size:
            header.encoding = self._encoding(frame.width, frame.height)
            header.pixels = pb.PIXELS_COLOUR if image.ndim == 3 else pb.PIXELS_GREY
            payload = self._encoder.encode(header, image)
            header.payload_bytes = len(payload)
        if self._kept and header.encoding == pb.ENCODING_RAW:
            payload = memoryview(bytes(payload))
        return EncodedFrame(header, payload)

    def _encoding(self, width: int, height: int) -> pb.Encoding:
        compression = self._compression
        if compression == "auto":
            bulky = self._kept and width * height > _LARGEST_KEPT_RAW
            compression = "none" if self._local and not bulky else "lossy"
        if compression == "none" or max(width, height) > _LONGEST_PICTURE:
            return pb.ENCODING_RAW
        if compression == "lossless":
            return pb.ENCODING_PNG
        if self._video and width in H264_SIDES and height in H264_SIDES:
            return pb.ENCODING_H264
        return pb.ENCODING_JPEG
