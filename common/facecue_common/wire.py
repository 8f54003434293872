"""Conversions between the protocol's messages and the types that both sides work with."""

import math
from collections.abc import Sequence

import numpy as np

from facecue_common.errors import InputError
from facecue_common.frames import AttentionRequest, InputNeeds, Pixels
from facecue_common.polygons import checked_polygons
from facecue_common.targets import NO_TARGETS, Targets
from facecue_common.v1 import attention_pb2 as pb

#: Trailing metadata by which a server shows that it ended a stream on purpose, and did not die.
ORDERLY_END = ("facecue-end", "orderly")
#: What may wait at the server of a video that travels as packets.
WAITING_PACKETS, WAITING_BYTES, WAITING_LOOKS = 1024, 64 << 20, 16
_PIXELS = {
    Pixels.NONE: pb.PIXELS_NONE,
    Pixels.GREY: pb.PIXELS_GREY,
    Pixels.COLOUR: pb.PIXELS_COLOUR,
}


def most_payload_bytes(pixels: int) -> int:
    return 4 * pixels + 65_536


def encode_request(request: AttentionRequest) -> pb.Hello:
    return pb.Hello(
        method=request.method,
        weights_digest=request.weights,
        min_face_px=request.min_face,
        max_face_px=0 if math.isinf(request.max_face) else request.max_face,
        source_kind=pb.SOURCE_KIND_VIDEO if request.video else pb.SOURCE_KIND_STILLS,
        options=request.options,
        glance_digest=request.glance,
        look_digest=request.look,
        rolls=pb.ROLLS_ANY if request.rotated else pb.ROLLS_UPRIGHT,
        ignore=[pb.Polygon(x=[x for x, _ in p], y=[y for _, y in p]) for p in request.ignore],
    )


def decode_request(hello: pb.Hello) -> AttentionRequest:
    if any(len(polygon.x) != len(polygon.y) for polygon in hello.ignore):
        raise InputError("a polygon must have as many x as y")
    return AttentionRequest(
        hello.method,
        hello.weights_digest,
        hello.min_face_px or AttentionRequest.min_face,
        hello.max_face_px or math.inf,
        hello.source_kind == pb.SOURCE_KIND_VIDEO,
        dict(hello.options),
        hello.glance_digest,
        hello.look_digest,
        hello.rolls == pb.ROLLS_ANY,
        checked_polygons(zip(p.x, p.y, strict=True) for p in hello.ignore),
    )


def encode_needs(needs: InputNeeds) -> pb.InputNeeds:
    return pb.InputNeeds(pixels=_PIXELS[needs.pixels], halvings=needs.octave)


def decode_needs(needs: pb.InputNeeds) -> InputNeeds:
    return InputNeeds(Pixels(needs.pixels), needs.halvings)


def encode_targets(targets: Targets) -> list[pb.Target]:
    if not len(targets):
        return []
    described = targets.descriptions
    descriptions = [b""] * len(targets) if described is None else map(bytes, described)
    return [
        pb.Target(
            x_px=x,
            y_px=y,
            size_px=size,
            reach_px=reach,
            saliency=saliency,
            roll_radians=roll,
            description=description,
        )
        for (x, y, size, reach, saliency), roll, description in zip(
            targets.rows.tolist(), targets.rolls.tolist(), descriptions, strict=True
        )
    ]


def decode_targets(targets: Sequence[pb.Target]) -> Targets:
    """Raises `InputError` if a number is not finite, or their descriptions differ in length."""
    if not targets:
        return NO_TARGETS
    rows = [(t.x_px, t.y_px, t.size_px, t.reach_px, t.saliency, t.roll_radians) for t in targets]
    if not math.isfinite(sum(map(sum, rows))):
        raise InputError("a target is not finite")
    numbers, described = np.array(rows, np.float32).reshape(-1, 6), [t.description for t in targets]
    if len(set(map(len, described))) > 1:
        raise InputError("the targets' descriptions differ in length")
    descriptions = None
    if any(described):
        descriptions = np.frombuffer(b"".join(described), np.uint8).reshape(len(rows), -1)
    return Targets(numbers[:, :5], numbers[:, 5], descriptions)
