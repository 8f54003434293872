"""Where a track's face is on each frame, also on those where it was missed."""

from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from facecue.blur.levels import LIKELY, SURE
from facecue.blur.plan import ACROSS, CHANCE, DOWN, FRAME, ROLL, Plan, Track, X, Y, once_a_track
from facecue_common.arrays import Array

#: A sure track is bridged over gaps of twice this many seconds, and extended by a part of it.
REACH, _EXTENSION = 1.0, 0.5
#: Any sighting also stands for this many frames before and after.
NEIGHBOURS = 2
#: The least chances of boxes that can be trusted, of likely ones, and of the rest.
_GRADES = SURE, LIKELY, 0
#: Where a face is not seen its cover grows, by at most this share.
_GROWTH = 0.2
#: Sightings over which a face's speed is measured, and the most half-widths that it is carried on.
_SPEED_OVER, _FARTHEST = 6, 4
#: An oval adds nothing to another that it passes by less than this share of the other's size.
_SLACK = 0.25


def reach_at(rate: float) -> int:
    """`REACH` in frames."""
    return min(max(round(REACH * rate), NEIGHBOURS), 120)


def extension_at(rate: float) -> int:
    """The frames by which a sure track is extended at each end."""
    return max(round(_EXTENSION * reach_at(rate)), NEIGHBOURS)


def is_sure(track: Track, shot: range) -> bool:
    """Three strong sightings close together will do."""
    return bool(track.support(shot).max() >= LIKELY)


@once_a_track
def path_of(plan: Plan, track: Track) -> Array:
    """(n, 6) frames and ovals, in the order of the frames. A frame may have several, or none."""
    rows = track.rows
    if not plan.rate:
        return rows[:, :CHANCE]
    shot, size = plan.shot_of(track.first), plan.size_of(track.first)
    # A flash can pass for a cut, so the frames next to a shot are covered too.
    bridged = partial(_bridged, shot=range(shot.start - 1, shot.stop + 1), size=size)
    if not (track.decided or is_sure(track, shot)):
        return bridged(rows, 2 * NEIGHBOURS, NEIGHBOURS)
    # A doubtful box may lie beside the face, so each grade of sighting is bridged by itself.
    grades = {len(some): some for least in _GRADES if len(some := rows[rows[:, CHANCE] >= least])}
    best, *others = grades.values()
    path = bridged(best, reach := reach_at(plan.rate), extension_at(plan.rate))
    for some in others:
        path = _joined(path, bridged(some, reach // 2, NEIGHBOURS))
    return path


def _bridged(rows: Array, bridge: int, extend: int, shot: range, size: tuple[int, int]) -> Array:
    """One oval a frame: across gaps of up to twice `bridge` frames, and `extend` past each end."""
    pieces = np.split(rows, np.flatnonzero(np.diff(rows[:, FRAME]) > 2 * bridge + 1) + 1)
    return np.concatenate([_extended(piece, extend, shot, size) for piece in pieces])


def _extended(rows: Array, reach: int, shot: range, size: tuple[int, int]) -> Array:
    seen = rows[:, FRAME]
    before, after = (_frames_beyond(ends, reach, size) for ends in (rows, rows[::-1]))
    frames = np.arange(max(seen[0] - before, shot.start), min(seen[-1] + after + 1, shot.stop))
    # An oval is the same after half a turn.
    columns = [*rows.T[X:ROLL], np.unwrap(rows[:, ROLL], period=180)]
    path = np.column_stack([frames, *(np.interp(frames, seen, column) for column in columns)])
    for ends, beyond in (rows, frames < seen[0]), (rows[::-1], frames > seen[-1]):
        (centre, speed), limit = _leaving(ends), _FARTHEST * ends[0, ACROSS]
        moved = np.outer(abs(frames[beyond] - ends[0, FRAME]), speed)
        path[beyond, X:ACROSS] = centre + moved.clip(-limit, limit)
    later = np.searchsorted(seen, frames).clip(0, len(seen) - 1)
    unseen = np.minimum(abs(seen[later] - frames), abs(seen[(later - 1).clip(0)] - frames))
    path[:, ACROSS:ROLL] *= 1 + _GROWTH * np.minimum(unseen / (4 * NEIGHBOURS), 1)[:, None]
    return _steadied(path)


def _leaving(ends: Array) -> tuple[Array, Array]:
    """The centre at the first of these sightings, and its pixels a frame going out past that one.

    Both are medians, since the last box before a face is lost is often a poor one.
    """
    centres, back = ends[:_SPEED_OVER, X:ACROSS], abs(ends[:_SPEED_OVER, :X] - ends[0, FRAME])
    if len(centres) < 2:
        return centres[0], np.zeros(2)
    speed = np.median(-np.diff(centres, axis=0) / np.diff(back, axis=0), axis=0)
    return np.median((centres + back * speed)[:3], axis=0), speed


def _frames_beyond(ends: Array, reach: int, size: tuple[int, int]) -> int:
    """A face that is crossing the picture's edge is covered until its middle is outside."""
    (centre, speed), half = _leaving(ends), ends[0, ACROSS]
    room = np.where(speed > 0, size - centre, centre)
    frames = (room.clip(0) / abs(speed).clip(1e-6))[room < 1.5 * half]
    return int(np.clip(frames.min(initial=reach), NEIGHBOURS, reach))


def _steadied(path: Array) -> Array:
    """Without the jitter of single frames, and still around each frame's own oval."""
    padded = np.pad(path, ((NEIGHBOURS, NEIGHBOURS), (0, 0)), "edge")
    near = sliding_window_view(padded, 2 * NEIGHBOURS + 1, axis=0)
    steady = np.column_stack([path[:, FRAME], near[:, X:].mean(axis=2)])
    off = np.hypot(*(steady - path)[:, X:ACROSS].T)
    steady[:, ACROSS:ROLL] = np.maximum(steady[:, ACROSS:ROLL], path[:, ACROSS:ROLL] + off[:, None])
    return steady


def _joined(path: Array, extra: Array) -> Array:
    """`path`, with those of the extra ovals that it does not cover already."""
    same = path[np.searchsorted(path[:, FRAME], extra[:, FRAME]).clip(0, len(path) - 1)]
    off = np.hypot(extra[:, X] - same[:, X], extra[:, Y] - same[:, Y])
    passes = off + (extra[:, ACROSS] + extra[:, DOWN] - same[:, ACROSS] - same[:, DOWN]) / 2
    new = (same[:, FRAME] != extra[:, FRAME]) | (passes > _SLACK * same[:, ACROSS])
    both = np.concatenate([path, extra[new]])
    return both[np.argsort(both[:, FRAME], kind="stable")]
