"""Helpers that tests of several areas share."""

import subprocess
import sys
from pathlib import Path

import numpy as np

from facecue_common.boxes import iou

DATA = Path(__file__).parents[2] / "shared" / "data"
ASTRONAUT_FACE = (180, 66, 84, 106)
FACECUE = [sys.executable, "-m", "facecue_cli"]


def overlap(first, second):
    """The IoU of two boxes."""
    return iou(np.array([first], float), np.array([second], float))[0, 0]


def facecue(*arguments, **kwargs):
    """Run the real command."""
    command = [*FACECUE, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **kwargs)
