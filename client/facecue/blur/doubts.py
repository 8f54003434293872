"""How likely it is that a copy still shows a face, and where to look for it."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from facecue.blur.levels import LEVELS, LIKELY, Levels, worth
from facecue.blur.paths import extension_at, is_sure
from facecue.blur.plan import ACROSS, CHANCE, DOWN, FRAME, Plan, Track, X, Y, once_a_track

#: Where there are faces under this many pixels high, there tend to be others that were missed.
_SMALL = 40
#: The chance that a face shows when a sure track is lost, or begins, away from any edge or cut.
_LOOSE_END = 0.1
#: What has less chance than this is not worth a person's look.
NOTABLE = 0.05


class Moment(NamedTuple):
    frame: int
    why: str
    chance: float


def expected_showing(plan: Plan, levels: Levels = LEVELS) -> float:
    """A number n such that some face shows unmeant with a chance of 1 - exp(-n)."""
    near_misses = ((plan.chance_of(track), track) for track in plan.tracks if _is_near_miss(track))
    # Only a raised threshold leaves these, and they need no fitting.
    likely = sum(
        -math.log(1 - min(chance, 0.999)) * worth(track.size)
        for chance, track in near_misses
        if chance >= LIKELY
    )
    lost = sum(moment.chance for track in plan.tracks for moment in _loose_ends(plan, track))
    return likely + lost + float(np.dot(levels.unseen, signs_of_unseen(plan)))


def signs_of_unseen(plan: Plan) -> list[float]:
    """What `Levels.unseen` weighs: shots, a mean frame's small faces and doubt, and near misses."""
    small = doubt = faint = 0.0
    for track in plan.tracks:
        frames = len(plan.shot_of(track.first))
        for seen in track.sightings if track.hidden else ():
            small += seen[CHANCE] * (2 * seen[DOWN] < _SMALL) / frames
            doubt += seen[CHANCE] * (1 - seen[CHANCE]) / frames
        if _is_near_miss(track) and (chance := plan.chance_of(track)) < LIKELY:
            faint += chance * worth(track.size)
    return [len(plan.shots), small, doubt, faint]


def moments(plan: Plan) -> list[Moment]:
    """Every frame that deserves a look, in order, each with its weightiest reason."""
    found = defaultdict(list)
    for track in plan.tracks:
        for moment in _loose_ends(plan, track):
            found[moment.frame].append(moment)
        if _is_near_miss(track) and (chance := plan.chance_of(track)) >= NOTABLE:
            frame = best_frame(track)
            found[frame].append(Moment(frame, "something like a face is left showing", chance))
    return [max(found[frame], key=lambda moment: moment.chance) for frame in sorted(found)]


def best_frame(track: Track) -> int:
    return int(max(track.sightings, key=lambda seen: seen[CHANCE])[FRAME])


def _is_near_miss(track: Track) -> bool:
    return not (track.hidden or track.decided)


@once_a_track
def _loose_ends(plan: Plan, track: Track) -> list[Moment]:
    return list(_lost_at(plan, track))


def _lost_at(plan: Plan, track: Track) -> Iterator[Moment]:
    if not (plan.rate and is_sure(track, plan.shot_of(track.first))):
        return
    rows, reach = track.rows[track.rows[:, CHANCE] >= LIKELY], extension_at(plan.rate)
    frames = rows[:, FRAME].astype(int).tolist()
    for gap in np.flatnonzero(np.diff(frames) > reach).tolist():
        if track.hidden:
            middle = (frames[gap] + frames[gap + 1]) // 2
            yield Moment(middle, "a hidden face is lost for a while", _LOOSE_END)
        else:
            yield Moment(frames[gap + 1], "is this still the person left showing?", _LOOSE_END)
    (width, height), shot = plan.size_of(frames[0]), plan.shot_of(frames[0])
    for end, frame, why in (
        (rows[0], frames[0] - reach - 1, "just before a face's cover begins"),
        (rows[-1], frames[-1] + reach + 1, "just after a face's cover ends"),
    ):
        to_edge = min(end[X], width - end[X], end[Y], height - end[Y])
        if track.hidden and frame in shot and to_edge > 2 * end[ACROSS]:
            yield Moment(frame, why, _LOOSE_END)
