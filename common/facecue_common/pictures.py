"""Reading picture files."""

from pathlib import Path

import cv2
import numpy as np

from facecue_common.arrays import Image
from facecue_common.errors import InputError


def read_picture(path: Path) -> Image:
    """Decode a file to upright BGR."""
    try:
        data = np.fromfile(path, np.uint8)
    except OSError as error:
        raise InputError(f"can't read {path}: {error.strerror}") from error
    if not len(data):
        raise InputError(f"{path} is empty")
    image = cv2.imdecode(data, cv2.IMREAD_COLOR)
    if image is None:
        raise InputError(f"{path} is damaged or is not a picture")
    return image
