"""COCO label files."""

import json
import math
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from facecue_common.arrays import Array
from facecue_common.errors import InputError
from facecue_common.media.pictures import picture_size
from facecue_training.labels.classes import Classes
from facecue_training.labels.sample import Label, Sample, bounds


def load_json(file: Path) -> Any:
    try:
        return json.loads(file.read_bytes())
    except json.JSONDecodeError as error:
        raise InputError(
            f"{file} is not valid JSON: {error.msg} at line {error.lineno}, column {error.colno}"
        ) from error
    except UnicodeDecodeError as error:
        raise InputError(f"{file} is not UTF-8 text: save it as UTF-8") from error


def is_coco(content: Any) -> bool:
    return isinstance(content, dict) and "images" in content


def read_coco(
    file: Path, coco: Any, pictures: Sequence[Path], face_classes: Collection[str]
) -> tuple[list[Sample], Classes]:
    """The samples that `coco`, the content of `file`, describes, looked for among `pictures`."""
    images, annotations = (_records(coco, key, file) for key in ("images", "annotations"))
    categories = _records(coco, "categories", file) if coco.get("categories") else []
    classes = _classes(categories, annotations)
    kept = classes.kept(face_classes, file) | {"None": False}

    finder = _Finder(file, pictures)
    entries: dict[str, tuple[Path, tuple[int, int]]] = {}
    for number, image in enumerate(images, 1):
        try:
            if _key(image["id"]) in entries:
                raise ValueError(f"its id, {image['id']}, is that of an earlier image")
            path = finder.find(str(image["file_name"]))
            entries[_key(image["id"])] = path, _checked_size(image, path)
        except (KeyError, ValueError) as error:
            raise _fault(file, f"image {number}", error) from error

    labels: dict[Path, list[Label]] = {path: [] for path, _ in entries.values()}
    placed = []
    for number, annotation in enumerate(annotations, 1):
        if (category := _key(annotation.get("category_id"))) not in kept:
            continue
        try:
            if _key(annotation["image_id"]) not in entries:
                raise ValueError(f"no image has the id {annotation['image_id']}")
            path, size = entries[_key(annotation["image_id"])]
            label = _label(annotation, kept[category])
            labels[path].append(label)
            if not label.ignored:
                placed.append((number, *label.box, *size))
        except (KeyError, ValueError) as error:
            raise _fault(file, f"annotation {number}", error) from error
    if placed:
        _check_boxes(file, np.array(placed))
    return [Sample.of(path, own) for path, own in labels.items()], classes


def _classes(categories: list[dict[str, Any]], annotations: list[dict[str, Any]]) -> Classes:
    used = {_key(annotation.get("category_id")) for annotation in annotations} - {"None"}
    names = {_key(category.get("id")): str(category.get("name")).strip() for category in categories}
    # Roboflow lists the project's name, often "faces", as the parent of the real classes.
    parents = {str(c.get("supercategory")).strip() for c in categories if _key(c.get("id")) in used}
    return Classes({k: name for k, name in names.items() if k in used or name not in parents}, used)


class _Finder:
    """Exporters write a bare name, a path from anywhere, or a path on another machine."""

    def __init__(self, file: Path, pictures: Sequence[Path]) -> None:
        self._folder = file.parent
        self._by_name = defaultdict(list)
        for path in pictures:
            self._by_name[_folded(path.name)].append(path)

    def find(self, name: str) -> Path:
        if (self._folder / name).is_file():
            return self._folder / name
        parts = PureWindowsPath(name.strip()).parts or ("",)
        candidates = self._by_name[_folded(parts[-1])]
        if not candidates:
            raise ValueError(f"there is no picture {name!r} in or below {self._folder}")
        for depth in range(1, len(parts) + 1):
            tail = _folded("/".join(parts[-depth:]))
            matches = [c for c in candidates if _folded("/".join(c.parts[-depth:])) == tail]
            if len(matches) == 1:
                return matches[0]
        raise ValueError(f"{name} could be {candidates[0]} or {candidates[1]}: give its whole path")


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _records(coco: Any, key: str, file: Path) -> list[dict[str, Any]]:
    records = coco.get(key) if isinstance(coco, dict) else None
    if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
        raise InputError(f'{file} is not a COCO label file: "{key}" must be a list of objects')
    return records


def _key(identifier: Any) -> str:
    """The same for 7, 7.0 and "7"."""
    return str(identifier).strip().removesuffix(".0")


def _number(value: Any, field: str) -> float:
    try:
        if math.isfinite(number := float(value)):
            return number
    except (TypeError, ValueError, OverflowError):
        pass
    raise ValueError(f'"{field}" holds {json.dumps(value)}, which is not a number')


def _checked_size(image: dict[str, Any], path: Path) -> tuple[int, int]:
    size = picture_size(path)
    if image.get("width") and image.get("height"):
        stated = round(_number(image["width"], "width")), round(_number(image["height"], "height"))
        if stated != size:
            cause = "before its EXIF rotation" if stated == size[::-1] else "at another size"
            raise ValueError(
                f"{path.name} is {size[0]} x {size[1]}, not {stated[0]} x {stated[1]}: "
                f"it seems to have been labelled {cause}"
            )
    return size


def _label(annotation: dict[str, Any], ignored: bool) -> Label:
    outlines = annotation.get("segmentation")
    if not annotation.get("bbox") and outlines and isinstance(outlines, list):
        numbers = [n for part in outlines for n in (part if isinstance(part, list) else [part])]
        if not numbers or len(numbers) % 2:
            raise ValueError('"segmentation" must hold pairs of x and y')
        box = list(bounds(np.reshape([_number(n, "segmentation") for n in numbers], (-1, 2))))
    else:
        box = annotation["bbox"]
    if not isinstance(box, list) or len(box) != 4:
        raise ValueError(f'"bbox" must be [x, y, width, height], not {json.dumps(box)}')
    x, y, width, height = (_number(value, "bbox") for value in box)
    if min(width, height) < 0:
        raise ValueError(f'"bbox" has a negative width or height: {json.dumps(box)}')
    # CVAT keeps a label's own fields under "attributes".
    extra = annotation.get("attributes")
    fields = extra | annotation if isinstance(extra, dict) else annotation
    yaw, group = fields.get("yaw"), fields.get("group")
    return Label(
        (x, y, width, height),
        ignored or any(_flag(fields.get(key), key) for key in ("iscrowd", "ignore")),
        math.nan if yaw in (None, "") or yaw != yaw else _number(yaw, "yaw"),
        "" if group is None else str(group).strip(),
        _landmarks(fields.get("keypoints")),
    )


def _landmarks(keypoints: Any) -> tuple[tuple[float, float], ...]:
    """Five triples of x, y and visibility. Other skeletons, such as a body's, are not a face's."""
    if not isinstance(keypoints, list) or len(keypoints) != 15:
        return Label.landmarks
    triples = np.reshape([_number(value, "keypoints") for value in keypoints], (5, 3)).tolist()
    return tuple((x, y) if labelled > 0 else (math.nan, math.nan) for x, y, labelled in triples)


def _flag(value: Any, field: str) -> bool:
    word = str(value).strip().lower()
    return word == "true" or (word not in ("false", "none", "") and _number(value, field) != 0)


def _check_boxes(file: Path, placed: Array) -> None:
    """Catch boxes in another convention, from rows of number, box and picture size."""
    numbers, corners, sides, sizes = placed[:, 0], placed[:, 1:3], placed[:, 3:5], placed[:, 5:]
    if (placed[:, 1:5] <= 1).all():
        raise InputError(f"{file} gives boxes as fractions of the picture: COCO's are in pixels")
    as_corners = ((sides > corners) & (sides <= sizes + 1)).all()
    if as_corners and (corners + sides / 2 > sizes).any():
        raise InputError(
            f"{file} seems to give boxes by two corners: COCO's are [x, y, width, height]"
        )
    outside = ((corners >= sizes) | (corners + sides < 0)).any(axis=1)
    if outside.any():
        raise InputError(
            f"{file}, annotation {numbers[outside][0]:.0f}: the box lies outside its picture"
        )


def _fault(file: Path, where: str, error: Exception) -> InputError:
    cause = f'"{error.args[0]}" is missing' if isinstance(error, KeyError) else error
    return InputError(f"{file}, {where}: {cause}")
