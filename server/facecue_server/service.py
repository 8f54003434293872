"""The gRPC service: one attention method for each open stream."""

from collections.abc import Iterator

import grpc

from facecue_common import wire
from facecue_common.errors import FacecueError, InputError, ModelError
from facecue_common.frames import Frame
from facecue_common.v1 import attention_pb2 as pb
from facecue_common.v1 import attention_pb2_grpc as pb_grpc
from facecue_server.attention.base import Resources
from facecue_server.attention.methods import open_attention

MAX_FRAME_PIXELS = 300_000_000


class AttentionService(pb_grpc.AttentionServiceServicer):
    def __init__(self, resources: Resources) -> None:
        self._resources = resources

    def Attend(  # noqa: N802
        self, requests: Iterator[pb.AttendRequest], context: grpc.ServicerContext
    ) -> Iterator[pb.AttendResponse]:
        try:
            yield from self._attend(requests)
        except ModelError as error:
            context.abort(grpc.StatusCode.FAILED_PRECONDITION, str(error))
        except FacecueError as error:
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(error))

    def _attend(self, requests: Iterator[pb.AttendRequest]) -> Iterator[pb.AttendResponse]:
        first = next(requests, pb.AttendRequest())
        if not first.HasField("hello"):
            raise InputError("a stream must open with Hello")
        attention = open_attention(wire.decode_request(first.hello), self._resources)
        limits = pb.Limits(max_frame_pixels=MAX_FRAME_PIXELS, max_chunk_bytes=wire.CHUNK_BYTES)
        welcome = pb.Welcome(needs=wire.encode_needs(attention.needs), limits=limits)
        yield pb.AttendResponse(welcome=welcome)
        for frame in _frames(requests):
            for targets in attention.attend(frame):
                batch = pb.TargetBatch(
                    frame_number=frame.number, targets=wire.encode_targets(targets)
                )
                yield pb.AttendResponse(target_batch=batch)
            yield pb.AttendResponse(frame_end=pb.FrameEnd(frame_number=frame.number))


def _frames(requests: Iterator[pb.AttendRequest]) -> Iterator[Frame]:
    for request in requests:
        if not request.HasField("frame_header"):
            raise InputError("a frame must start with a FrameHeader")
        header, payload = request.frame_header, bytearray()
        if header.width_px * header.height_px > MAX_FRAME_PIXELS:
            raise InputError(f"a frame may have at most {MAX_FRAME_PIXELS:,} pixels")
        while len(payload) < header.payload_bytes:
            chunk = next(requests, pb.AttendRequest()).frame_chunk
            if not chunk:
                raise InputError(f"frame {header.number} ended before its payload did")
            payload += chunk
        yield wire.decode_frame(header, bytes(payload))
