"""Refusing answers that no working server gives, before they cost time or memory."""

import math
from collections.abc import Sequence

from facecue_common import wire
from facecue_common.errors import InputError, ServerError
from facecue_common.media.pixels import MAX_PIXELS
from facecue_common.targets import Targets
from facecue_common.v1 import attention_pb2 as pb

#: Any frame may have this many targets, and one more for so many pixels, up to the last number.
_FEW, _PIXELS_A_BARE, _PIXELS_A_DESCRIBED, _MOST = 10_000, 16, 1000, 1_000_000
_LONGEST_DESCRIPTION = 1024
#: No place or size is more times a frame's longer side, even once the frame is stretched.
_FARTHEST = 64
_LEAST_CHUNK, _MOST_HALVINGS, _FLATTEST = 1024, 30, 5


class AbsurdAnswerError(ServerError):
    def __init__(self, why: str) -> None:
        super().__init__(f"the attention server's answer can't be right: {why}")


def check_welcome(welcome: pb.Welcome) -> None:
    needs, limits = welcome.needs, welcome.limits
    if not (
        needs.pixels in (pb.PIXELS_NONE, pb.PIXELS_GREY, pb.PIXELS_COLOUR)
        and needs.halvings <= _MOST_HALVINGS
        and limits.max_chunk_bytes >= _LEAST_CHUNK
        and limits.max_frames_in_flight
    ):
        raise AbsurdAnswerError("it opened with needs or limits that no client can meet")


def check_frame(frame: pb.SourceFrame) -> None:
    wide, high = frame.pixel_shape.numerator, frame.pixel_shape.denominator
    if not (
        0 < frame.width_px * frame.height_px <= MAX_PIXELS
        and frame.orientation <= 8
        and math.isfinite(frame.time_seconds + frame.duration_seconds)
        and max(wide, high) <= _FLATTEST * min(wide, high)
    ):
        raise AbsurdAnswerError("a frame has no real size, turn or time")


class Tally:
    """One frame's targets, as they come."""

    def __init__(self, width: int, height: int, described: bool) -> None:
        each = _PIXELS_A_DESCRIBED if described else _PIXELS_A_BARE
        self._most, self._count = min(_FEW + width * height // each, _MOST), 0
        self._farthest, self._described = _FARTHEST * max(width, height, 64), described

    def counted(self, batch: Sequence[pb.Target]) -> Sequence[pb.Target]:
        # An empty batch counts too, or they could go on for ever.
        self._count += len(batch) or 100
        if self._count > self._most:
            raise AbsurdAnswerError(f"a frame has over {self._most:,} targets")
        longest = _LONGEST_DESCRIPTION * self._described
        if any(len(target.description) > longest for target in batch):
            raise AbsurdAnswerError(f"a description has over {longest:,} bytes")
        return batch

    def decoded(self, batch: Sequence[pb.Target]) -> Targets:
        try:
            targets = wire.decode_targets(batch)
        except InputError as error:
            raise AbsurdAnswerError(str(error)) from None
        far = self._farthest
        for x, y, size, reach, saliency in targets.rows.tolist():
            if max(abs(x), abs(y), size, reach) > far or min(size, reach) < 0:
                raise AbsurdAnswerError("a target lies far outside its frame, or has no real size")
            if self._described and abs(saliency) > _FEW:
                raise AbsurdAnswerError("a target's saliency is no logit")
        return targets
