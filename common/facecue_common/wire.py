"""Conversions between the protocol's messages and the types that both sides work with."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from facecue_common.errors import InputError
from facecue_common.frames import AttentionRequest, Frame, InputNeeds, Pixels
from facecue_common.pyramid import NO_PIXELS, Pyramid
from facecue_common.targets import Targets
from facecue_common.v1 import attention_pb2 as pb

CHUNK_BYTES = 1 << 20
_PIXELS = {
    Pixels.NONE: pb.PIXELS_NONE,
    Pixels.GREY: pb.PIXELS_GREY,
    Pixels.COLOUR: pb.PIXELS_COLOUR,
}


def encode_request(request: AttentionRequest) -> pb.Hello:
    return pb.Hello(
        method=request.method,
        weights_digest=request.weights,
        min_face_px=request.min_face,
        max_face_px=0 if math.isinf(request.max_face) else request.max_face,
        source_kind=pb.SOURCE_KIND_VIDEO if request.video else pb.SOURCE_KIND_STILLS,
        options=request.options,
    )


def decode_request(hello: pb.Hello) -> AttentionRequest:
    return AttentionRequest(
        hello.method,
        hello.weights_digest,
        hello.min_face_px or AttentionRequest.min_face,
        hello.max_face_px or math.inf,
        hello.source_kind == pb.SOURCE_KIND_VIDEO,
        dict(hello.options),
    )


def encode_needs(needs: InputNeeds) -> pb.InputNeeds:
    return pb.InputNeeds(pixels=_PIXELS[needs.pixels], halvings=needs.octave)


def decode_needs(needs: pb.InputNeeds) -> InputNeeds:
    return InputNeeds(Pixels(needs.pixels), needs.halvings)


def encode_targets(targets: Targets) -> list[pb.Target]:
    return [
        pb.Target(x_px=x, y_px=y, size_px=size, reach_px=reach, saliency=saliency)
        for x, y, size, reach, saliency in targets.rows.tolist()
    ]


def decode_targets(targets: list[pb.Target]) -> Targets:
    rows = [(t.x_px, t.y_px, t.size_px, t.reach_px, t.saliency) for t in targets]
    return Targets(np.array(rows, np.float32).reshape(-1, 5))


def encode_frame(frame: Frame) -> Iterator[pb.AttendRequest]:
    """A header, then the picture in chunks."""
    image = frame.pyramid.image
    payload = cv2.imencode(".png", image)[1].tobytes() if image.size else b""
    header = pb.FrameHeader(
        number=frame.number,
        width_px=frame.width,
        height_px=frame.height,
        encoding=pb.ENCODING_PNG,
        payload_bytes=len(payload),
        key=frame.key,
        feedback=encode_targets(frame.feedback),
    )
    yield pb.AttendRequest(frame_header=header)
    for start in range(0, len(payload), CHUNK_BYTES):
        yield pb.AttendRequest(frame_chunk=payload[start : start + CHUNK_BYTES])


def decode_frame(header: pb.FrameHeader, payload: bytes) -> Frame:
    pyramid = NO_PIXELS
    if payload:
        image = cv2.imdecode(np.frombuffer(payload, np.uint8), cv2.IMREAD_ANYCOLOR)
        if image is None or image.shape[:2] != (header.height_px, header.width_px):
            raise InputError(f"frame {header.number} is not a picture of the size in its header")
        pyramid = Pyramid(image)
    feedback = decode_targets(list(header.feedback))
    return Frame(header.number, header.width_px, header.height_px, pyramid, header.key, feedback)
