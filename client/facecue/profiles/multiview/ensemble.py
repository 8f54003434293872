"""The SVR that makes one value of the three views' outputs (3.2.3)."""

import numpy as np

from facecue_common.arrays import Array

#: The SVR's targets: no face, and then the views.
NON_FACE, VIEW_TARGETS = -1, (1, 2, 3)
#: The SVR is asked only about windows to which some pose's RBF SVC gives more than this.
FLOOR = -1.1
#: The SVR's value against the yaw in degrees: the views meet halfway between their targets.
_VALUES, _YAWS = (1, 1.5, 2.5, 3.25), (0, 22.5, 60, 90)


def facing(outputs: Array) -> tuple[Array, Array]:
    """From (n, 5) outputs by pose: the (n, 3) of the side that fits better, and its sign."""
    right = outputs[:, 1:3].sum(axis=1) >= outputs[:, 3:].sum(axis=1)
    return np.where(right[:, None], outputs[:, :3], outputs[:, [0, 3, 4]]), np.where(right, 1, -1)


def yaws_of(values: Array) -> Array:
    """The degrees of turn, to either side, that the SVR's values stand for."""
    return np.interp(values, _VALUES, _YAWS)
