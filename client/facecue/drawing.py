"""Draw faces on a picture."""

import math
from collections.abc import Iterable

import cv2

from facecue.face import Face
from facecue_common.arrays import Image

_COLOURS = {"frontal": (120, 220, 60), "half-profile": (40, 200, 255), "profile": (255, 170, 60)}
_FONT = cv2.FONT_HERSHEY_SIMPLEX


def annotate(image: Image, faces: Iterable[Face]) -> Image:
    """A BGR copy with each face's box, landmarks, label and yaw arrow, coloured by view."""
    canvas = cv2.cvtColor(image, cv2.COLOR_GRAY2BGR) if image.ndim == 2 else image.copy()
    for face in faces:
        x, y, width, height = face.box
        colour = _COLOURS[face.view or "frontal"]
        line = max(round(width / 80), 1)
        cv2.rectangle(canvas, (x, y), (x + width - 1, y + height - 1), colour, line)
        if face.yaw is not None:
            _arrow(canvas, face, face.yaw, colour, line)
        for point in face.landmarks or ():
            # In sixteenths of a pixel, from pixel centres, as OpenCV takes them.
            centre = [round((value - 0.5) * 16) for value in point]
            cv2.circle(canvas, centre, max(width // 3, 10), colour, cv2.FILLED, cv2.LINE_AA, 4)
        _label(canvas, face, colour)
    return canvas


def _arrow(canvas: Image, face: Face, yaw: float, colour: tuple[int, int, int], line: int) -> None:
    """Under the box, or inside it at the picture's bottom. A profile's reaches the box's side."""
    x, y, width, height = face.box
    gap = 3 * line + 2
    foot = x + width // 2, y + height + (gap if y + height + 2 * gap <= len(canvas) else -gap - 1)
    tip = foot[0] + round(math.sin(math.radians(yaw)) * width / 2), foot[1]
    cv2.circle(canvas, foot, line + 1, colour, cv2.FILLED, cv2.LINE_AA)
    cv2.arrowedLine(canvas, foot, tip, colour, line, cv2.LINE_AA, tipLength=0.25)


def _label(canvas: Image, face: Face, colour: tuple[int, int, int]) -> None:
    x, y, width, _ = face.box
    words = [f"{face.score:.2f}"] if face.track is None else [f"#{face.track}"]
    if face.view and width >= 60:
        words.append(face.view)
    text, scale = " ".join(words), max(width / 220, 0.34)
    stroke = max(round(scale), 1)
    (text_width, text_height), descent = cv2.getTextSize(text, _FONT, scale, stroke)
    x, bottom = max(min(x, canvas.shape[1] - text_width - 4), 0), max(y, text_height + descent + 2)
    cv2.rectangle(
        canvas, (x, bottom - text_height - descent - 2), (x + text_width + 3, bottom), colour, -1
    )
    cv2.putText(
        canvas, text, (x + 2, bottom - descent), _FONT, scale, (0, 0, 0), stroke, cv2.LINE_AA
    )
