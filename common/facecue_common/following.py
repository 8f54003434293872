"""What the client's tracker and the server's gate share: the feedback lag, and pairing."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import TypeAlias

#: The faces found in a frame are fed back with the frame this many later.
FEEDBACK_LAG = 4

#: The x and y of a face's centre, and its size, which is above zero.
Spot: TypeAlias = tuple[float, float, float]
#: With more spots than this, sorting them costs less than comparing each with each.
_FEW = 8


def pair_up(first: Sequence[Spot], second: Sequence[Spot], limit: float) -> dict[int, int]:
    """Indices of `first` to indices of `second`, one to one, the nearest pairs first.

    Two spots are as far apart as their centres, in units of their mean size, plus the log of the
    ratio of their sizes. Those `limit` or more apart are not paired.

    This is plain Python because a frame seldom has enough faces to repay a call to NumPy.
    """
    order: Sequence[int] = range(len(second))
    columns = None
    if len(second) > _FEW:
        order = sorted(order, key=second.__getitem__)
        columns = [second[j][0] for j in order]
    close = []
    for i, (x, y, size) in enumerate(first):
        near = order
        if columns:
            reach = limit * size * (1 + math.exp(limit)) / 2
            near = order[bisect_left(columns, x - reach) : bisect_right(columns, x + reach)]
        for j in near:
            other_x, other_y, other_size = second[j]
            apart = 2 * math.hypot(x - other_x, y - other_y) / (size + other_size)
            if apart < limit and (apart := apart + abs(math.log(size / other_size))) < limit:
                close.append((apart, i, j))
    close.sort()
    pairs: dict[int, int] = {}
    taken = set()
    for _, i, j in close:
        if i not in pairs and j not in taken:
            pairs[i] = j
            taken.add(j)
    return pairs
