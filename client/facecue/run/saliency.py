"""Show where attention goes, and why."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path

import cv2
import numpy as np

from facecue.pipeline import Pipeline
from facecue.run.sources import find_sources
from facecue.source import Kind
from facecue_common.arrays import Array, Image
from facecue_common.errors import InputError, SettingError
from facecue_common.media.pictures import read_picture
from facecue_common.pyramid import Pyramid
from facecue_common.targets import Targets

#: No method remembers more frames than this.
_PAST = 30
#: The drawn picture's longer side is brought between these.
_SMALLEST, _LARGEST = 640, 1600
#: The path is drawn through this many targets; later ones are only marked.
_PATH = 50
_FIRST, _LATER, _LINE = (60, 60, 255), (0, 230, 255), (255, 255, 255)


@dataclass(frozen=True)
class AttentionMap:
    """What attention made of a picture."""

    image: Image
    #: From 0 to 1, at any resolution.
    saliency: Array
    #: In the order in which they came.
    targets: Targets


def frames_up_to(path: Path, number: int | None) -> list[Image]:
    """A picture, or the frames of a video that lead up to and include the numbered one.

    By default that is the first frame with a full past, or the last of a shorter video.
    """
    if path.is_dir():
        raise InputError(f"{path} is a folder: name one picture or video")
    [source] = find_sources([str(path)]).sources
    if source.kind is not Kind.VIDEO:
        if number:
            raise SettingError(f"{path} is not a video, so it has no frame {number}")
        return [read_picture(Path(source.location))]
    if number is not None and number < 0:
        raise SettingError(f"frames are numbered from 0, so there is no frame {number}")
    from facecue.video.files import open_video

    with open_video(source.location, threads=1) as frames:
        last = deque(islice(frames, 1 + (_PAST if number is None else number)), _PAST + 1)
        if number is not None and last[-1].number < number:
            raise InputError(f"{path} has no frame {number}: its last is {last[-1].number}")
        return [frame.shown for frame in last]


def attend(pipeline: Pipeline, frames: Sequence[Image]) -> AttentionMap:
    """Show the frames to attention, and report on the last."""
    return AttentionMap(frames[-1], *pipeline.saliency_map(frames))


def draw(attended: AttentionMap) -> Image:
    """The picture with the path of attention, beside the saliency map."""
    height, width = attended.image.shape[:2]
    zoom = np.clip(max(height, width), _SMALLEST, _LARGEST) / max(height, width)
    size = max(round(width * zoom), 1), max(round(height * zoom), 1)
    canvas = Pyramid(_resized(attended.image, size)).in_colour(True).image
    levels = cv2.convertScaleAbs(_resized(attended.saliency, size), alpha=255)
    heat = cv2.addWeighted(cv2.applyColorMap(levels, cv2.COLORMAP_INFERNO), 0.85, canvas, 0.15, 0)
    _draw_path(canvas, attended.targets.scaled(zoom))
    return np.concatenate([canvas, heat], axis=0 if width > 2 * height else 1)


def _resized(image: Array, size: tuple[int, int]) -> Array:
    shrinks = size[0] < image.shape[1]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)


def _draw_path(canvas: Image, targets: Targets) -> None:
    points = targets.centres.round().astype(int).tolist()
    for point in points[_PATH:]:
        cv2.circle(canvas, point, 2, _LATER, cv2.FILLED)
    for start, end in pairwise(points[:_PATH]):
        tip = min(10 / max(np.hypot(*np.subtract(end, start)), 1), 0.5)
        cv2.arrowedLine(canvas, start, end, _LINE, 1, cv2.LINE_AA, tipLength=tip)
    halves = np.maximum(targets.sizes / 2, targets.reaches).round().astype(int).tolist()
    for index in reversed(range(min(len(points), _PATH))):
        (x, y), half, colour = points[index], halves[index], _LATER if index else _FIRST
        if half:
            cv2.rectangle(canvas, (x - half, y - half), (x + half, y + half), colour, 1)
        text, font = str(index + 1), cv2.FONT_HERSHEY_SIMPLEX
        (text_width, text_height), _ = cv2.getTextSize(text, font, 0.36, 1)
        cv2.circle(canvas, (x, y), 9, colour, cv2.FILLED, cv2.LINE_AA)
        corner = x - text_width // 2, y + text_height // 2
        cv2.putText(canvas, text, corner, font, 0.36, (0, 0, 0), 1, cv2.LINE_AA)
