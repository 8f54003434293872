"""YOLO labels: a text file for each picture, with a line for each box or polygon."""

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from facecue_common.arrays import Array
from facecue_common.errors import InputError
from facecue_common.folders import visible_files
from facecue_common.media.pictures import picture_size
from facecue_training.labels.classes import Classes
from facecue_training.labels.sample import Label, Sample, bounds

#: How many numbers a box has with five landmarks, of two or three numbers each.
_FIVE_LANDMARKS = (14, 19)
_CLASS_LISTS = ("classes.txt", "[!.]*.names", "_darknet.labels", "labels/classes.txt")


class _Row(NamedTuple):
    place: str
    name: str
    numbers: Array


def label_files(pictures: Sequence[Path]) -> dict[Path, Path]:
    """The label file of each picture that has one: beside it, or under `labels` for `images`."""
    texts: dict[Path, dict[str, Path]] = {}
    for folder in {picture.parent for picture in pictures}:
        places = [place for place in (folder, _label_folder(folder)) if place and place.is_dir()]
        texts[folder] = {
            file.stem: file
            for place in places
            for file in place.iterdir()
            if file.suffix.lower() == ".txt"
        }
    return {p: texts[p.parent][p.stem] for p in pictures if p.stem in texts[p.parent]}


def read_yolo(
    folder: Path, pictures: Sequence[Path], files: dict[Path, Path], face_classes: Collection[str]
) -> tuple[list[Sample], Classes]:
    """As YOLO has it, a picture without a label file holds no face."""
    _check_none_left_over(folder, files)
    rows = {picture: _rows(file) for picture, file in files.items()}
    every = [row for own in rows.values() for row in own]
    names, keypoints = _description(folder, next(iter(files.values())).parent)
    classes = Classes(names, {row.name for row in every})
    kept, keypoints = classes.kept(face_classes, folder), keypoints or _hold_landmarks(every)
    samples = []
    for picture in pictures:
        size, own = picture_size(picture), rows.get(picture, [])
        labels = [_label(row, size, keypoints, kept[row.name]) for row in own if row.name in kept]
        samples.append(Sample.of(picture, labels))
    return samples, classes


def _label_folder(folder: Path) -> Path | None:
    parts = Path(os.path.abspath(folder)).parts  # noqa: PTH100 (links must stay as they are)
    for index in reversed(range(len(parts))):
        if parts[index].lower() == "images":
            word = "Labels" if parts[index] == "Images" else "labels"
            return Path(*parts[:index], word, *parts[index + 1 :])
    return None


def _check_none_left_over(folder: Path, files: dict[Path, Path]) -> None:
    """A label file that matches no picture may belong to one that would pass as faceless."""
    matched = {file.resolve() for file in files.values()}
    others = {
        *visible_files(folder),
        *(f for p in {m.parent for m in matched} for f in p.iterdir()),
    }
    for file in sorted(others):
        is_text = file.suffix.lower() == ".txt" and not file.name.startswith(".")
        if is_text and file.resolve() not in matched and holds_boxes(file):
            raise InputError(f"{file} labels no picture: it must have its picture's name")


def holds_boxes(file: Path) -> bool:
    """Whether a text file has a line with four numbers in a row."""
    with file.open("rb") as text:
        return bool(re.search(rb"(\d[\d.]*[ \t,;]+){3}\d", text.read(4096).replace(b"\0", b"")))


def _text(file: Path) -> str:
    try:
        return file.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{file} is not UTF-8 text: save it as UTF-8") from error


def _rows(file: Path) -> list[_Row]:
    rows = []
    for number, line in enumerate(_text(file).splitlines(), 1):
        line = line.partition("#")[0]
        fields = [field.strip(",") for field in line.replace(";", " ").split()]
        fields = fields[0].split(",") if len(fields) == 1 else fields
        if not any(fields):
            continue
        try:
            # Between spaces, a comma can only be a decimal mark.
            name, *numbers = (float(field.replace(",", ".")) for field in fields if field)
            if len(numbers) < 4 or not name.is_integer():
                raise ValueError
        except ValueError:
            raise InputError(
                f"{file}, line {number}: expected a class number, then centre x, centre y, width "
                f"and height or a polygon's points, not {line.strip()[:60]!r}"
            ) from None
        rows.append(_Row(f"{file}, line {number}", str(int(name)), np.array(numbers)))
    return rows


def _label(row: _Row, size: tuple[int, int], keypoints: bool, ignored: bool) -> Label:
    """A number left over at the end of a box or a polygon is a score."""
    is_box = keypoints or len(row.numbers) < 6
    points = _pairs(row.numbers[:4] if is_box else row.numbers)
    if not (abs(points - 0.5) <= 1).all() or (is_box and points[1].min() < 0):
        raise InputError(
            f"{row.place}: a {'box is four' if is_box else 'polygon is'} fractions of the "
            f"picture's size, from 0 to 1, not {' '.join(f'{n:g}' for n in points.flat)[:60]}"
        )
    corners = points[0] + points[1] * [[-0.5], [0.5]] if is_box else points
    label = Label(bounds(corners * size), ignored)
    if keypoints and len(row.numbers) in _FIVE_LANDMARKS:
        return replace(label, landmarks=tuple(map(tuple, (_landmarks(row) * size).tolist())))
    return label


def _landmarks(row: _Row) -> Array:
    """(5, 2) fractions, NaN where a point is marked as missing."""
    values = row.numbers[4:].reshape(5, -1)
    missing = (values[:, :2] <= 0).all(axis=1) | (values[:, 2:] <= 0).any(axis=1)
    return np.where(np.reshape(missing, (5, 1)), np.nan, values[:, :2])


def _hold_landmarks(rows: Sequence[_Row]) -> bool:
    """Whether long lines are boxes with five landmarks, which are as long as some polygons."""
    long = [row for row in rows if len(row.numbers) > 5]
    if any(len(row.numbers) not in _FIVE_LANDMARKS for row in long):
        return False
    some = long[:: len(long) // 200 + 1]
    return 2 * sum(map(_looks_like_landmarks, some)) > len(some)


def _looks_like_landmarks(row: _Row) -> bool:
    """They lie in the box and, joined in order, draw a Z. An outline's points go round."""
    points = _landmarks(row)
    if np.isnan(points).any():
        return True
    inside = bool((abs(points - row.numbers[:2]) <= 0.75 * row.numbers[2:4]).all())
    return inside and not _goes_round(points) and not _goes_round(_pairs(row.numbers))


def _goes_round(points: Array) -> bool:
    outline = points.astype(np.float32)
    hull = cv2.convexHull(outline)
    once = cv2.arcLength(outline, True) < 1.3 * cv2.arcLength(hull, True)
    return once and cv2.contourArea(outline) > 0.8 * cv2.contourArea(hull)


def _pairs(numbers: Array) -> Array:
    return numbers[: len(numbers) // 2 * 2].reshape(-1, 2)


def _description(folder: Path, labels: Path) -> tuple[dict[str, str], bool]:
    """The names of the classes, and whether boxes are said to come with keypoints.

    They are in the nearest list of classes; a split such as `images/train` lies two folders down.
    """
    for place in (labels, folder, *folder.resolve().parents[:2]):
        for file in (file for pattern in _CLASS_LISTS for file in sorted(place.glob(pattern))):
            return {str(i): n for i, n in enumerate(_text(file).strip().splitlines())}, False
        files = [file for file in sorted(place.glob("[!.]*.[yY]*[mM][lL]")) if file.is_file()]
        found = {file: own for file in files if (own := _yaml_description(file))[0]}
        found = {file: own for file, own in found.items() if file.name.startswith("data")} or found
        for first, description in found.items():
            if other := next((file for file in found if found[file][0] != description[0]), None):
                raise InputError(f"{first} and {other} name different classes: move one away")
            return description
    return {}, False


def _yaml_description(file: Path) -> tuple[dict[str, str], bool]:
    import yaml

    content = file.read_bytes()
    # A project's other YAML files are none of our business, even if they are broken.
    if not re.search(rb"\bnames\W*:", content.replace(b"\0", b"")):
        return {}, False
    try:
        # This loader leaves every value as text, so that a class called "no" stays so.
        settings = next(yaml.load_all(content, yaml.BaseLoader), None)
    except yaml.YAMLError as error:
        raise InputError(f"{file} is not valid YAML: {error}") from error
    settings = settings if isinstance(settings, dict) else {}
    names = settings.get("names")
    names = dict(enumerate(names)) if isinstance(names, list) else names
    if not isinstance(names, dict):
        return {}, False
    return {str(key): str(name) for key, name in names.items()}, "kpt_shape" in settings
