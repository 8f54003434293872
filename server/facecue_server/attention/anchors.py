"""The layout of the attention network's output, shared with the code that trains it."""

import numpy as np

#: The network answers once for each square of this many pixels.
CELL = 20
#: x, y within a cell and typical face size of each answer: four for small faces, one for large.
ANCHORS = np.array([(5, 5, 28), (15, 5, 28), (5, 15, 28), (15, 15, 28), (10, 10, 64)], float)
#: An answer is a logit, shifts in x and y in units of the anchor's size, and a log size ratio.
OUTPUTS = 4
#: The network's input must be a multiple of this many pixels wide.
WIDTH_MULTIPLE = 20
