"""Giving each face a number that follows it from frame to frame, and a steady box."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from facecue.face import Face, landmarks_and_roll
from facecue_common.following import Spot, pair_up

#: A track ends when its face has been missing for more than this many frames.
PATIENCE = 30
#: How far a face may be from where it is expected, as `pair_up` measures; and how far if no face
#: is that near.
_NEAR, _FAR = 0.8, 1.5
#: The share of each frame's movement that enters a track's velocity.
_VELOCITY_GAIN = 0.3
#: A box moves at least this share of the way to the frame's own, and all of the way when that is
#: this share of its size away.
_LEAST_GAIN, _LEAP = 0.1, 0.2
#: A box is not redrawn for less than this many pixels, so that rounding can't make it flicker.
_SLACK = 0.9
#: Landmarks do likewise, and sooner, because a head can turn within a box that stands still.
_LEAST_POINT_GAIN, _POINT_LEAP = 0.2, 0.08


@dataclass(slots=True)
class _Track:
    number: int
    #: The frame in which it was last seen, and where.
    seen: int
    spot: Spot
    #: The smoothed left, top, right and bottom, and the box last reported.
    edges: tuple[float, float, float, float]
    box: tuple[int, int, int, int]
    #: The smoothed landmarks, as x + iy.
    points: list[complex]
    velocity: tuple[float, float] = (0, 0)

    def expected(self, frame: int) -> Spot:
        (x, y, size), gap = self.spot, frame - self.seen
        return x + gap * self.velocity[0], y + gap * self.velocity[1], size

    def move(self, frame: int, spot: Spot) -> None:
        gap, (across, down) = frame - self.seen, self.velocity
        across += _VELOCITY_GAIN * ((spot[0] - self.spot[0]) / gap - across)
        down += _VELOCITY_GAIN * ((spot[1] - self.spot[1]) / gap - down)
        self.seen, self.spot, self.velocity = frame, spot, (across, down)

    def steadied(self, face: Face) -> Face:
        self._steady_box(face.box)
        if not face.landmarks:
            return replace(face, box=self.box, track=self.number)
        moves = [complex(*new) - old for new, old in zip(face.landmarks, self.points, strict=True)]
        away = sum(map(abs, moves)) / len(moves)
        gain = min(max(away / (_POINT_LEAP * self.spot[2]), _LEAST_POINT_GAIN), 1)
        self.points = [old + gain * move for old, move in zip(self.points, moves, strict=True)]
        landmarks, roll = landmarks_and_roll(self.points)
        return replace(face, box=self.box, track=self.number, landmarks=landmarks, roll=roll)

    def _steady_box(self, box: tuple[int, int, int, int]) -> None:
        """Move toward `box`: slowly if it is near, which is noise, and at once if it is far."""
        x, y, width, height = box
        left, top, right, bottom = self.edges
        a, b, c, d = x - left, y - top, x + width - right, y + height - bottom
        # Opposite edges that move together are movement; otherwise they are mostly noise.
        away = math.hypot(a + c, b + d, (c - a) / 2, (d - b) / 2) / 2
        gain = min(max(away / (_LEAP * self.spot[2]), _LEAST_GAIN), 1)
        left, top, right, bottom = (
            left + gain * a,
            top + gain * b,
            right + gain * c,
            bottom + gain * d,
        )
        self.edges = left, top, right, bottom
        x, y, width, height = self.box
        off = max(abs(left - x), abs(top - y), abs(right - x - width), abs(bottom - y - height))
        if off > _SLACK:
            x, y = int(left + 0.5), int(top + 0.5)
            self.box = x, y, max(int(right + 0.5) - x, 1), max(int(bottom + 0.5) - y, 1)


class Tracker:
    """Numbers the faces of one video, from 1, by their places and sizes. It invents no face.

    Args:
        patience: for how many frames a face may be missing and still keep its number.
        smooth: whether to steady the boxes, landmarks and roll.
        least_new: the lowest score that starts a track.
    """

    def __init__(self, patience: int = PATIENCE, smooth: bool = True, least_new: float = 0) -> None:
        self._patience, self._smooth, self._least_new = patience, smooth, least_new
        self._tracks: list[_Track] = []
        self._frame = self._started = 0
        #: The tracks that the latest `update` ended.
        self.ended: list[int] = []

    def update(self, faces: Sequence[Face]) -> list[Face]:
        """The next frame's faces that have a track or can start one, in the same order."""
        self._frame = frame = self._frame + 1
        spots = [_spot(*face.box) for face in faces]
        owners = self._owners(spots)
        tracked = []
        for index, face in enumerate(faces):
            if track := owners.get(index):
                track.move(frame, spots[index])
            elif face.score < self._least_new:
                continue
            else:
                self._started += 1
                points = [complex(*point) for point in face.landmarks or ()]
                track = _Track(self._started, frame, spots[index], face.xyxy, face.box, points)
                self._tracks.append(track)
            tracked.append(
                track.steadied(face) if self._smooth else replace(face, track=track.number)
            )
        oldest = frame - self._patience
        self.ended = [track.number for track in self._tracks if track.seen < oldest]
        if self.ended:
            self._tracks = [track for track in self._tracks if track.seen >= oldest]
        return tracked

    def end_all(self) -> list[int]:
        """End the open tracks, and give their numbers."""
        ended, self._tracks = [track.number for track in self._tracks], []
        return ended

    def _owners(self, spots: list[Spot]) -> dict[int, _Track]:
        """The track, if any, that each spot goes on with."""
        frame = self._frame
        # Tracks in sight choose first, so that a face that hides another doesn't take its number.
        tracks = [track for track in self._tracks if track.seen == frame - 1]
        pairs = pair_up(spots, [track.expected(frame) for track in tracks], _NEAR)
        owners = {index: tracks[paired] for index, paired in pairs.items()}
        # A hidden face may have gone on as it was going, or stopped.
        for went_on, limit in ((True, _NEAR), (False, _NEAR), (True, _FAR), (False, _FAR)):
            if len(owners) == min(len(spots), len(self._tracks)):
                break
            taken = {track.number for track in owners.values()}
            tracks = [track for track in self._tracks if track.number not in taken]
            left = [index for index in range(len(spots)) if index not in owners]
            places = [track.expected(frame) if went_on else track.spot for track in tracks]
            pairs = pair_up([spots[index] for index in left], places, limit)
            owners |= {left[index]: tracks[paired] for index, paired in pairs.items()}
        return owners


def _spot(x: int, y: int, width: int, height: int) -> Spot:
    return x + width / 2, y + height / 2, math.sqrt(max(width * height, 1))
