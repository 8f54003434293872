"""YOLO labels: a text file for each picture, with a line for each box."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from facecue_common.errors import InputError
from facecue_common.folders import visible_files
from facecue_common.media.pictures import picture_size
from facecue_training.labels.sample import Label, Sample, face_classes

#: A class and a box; then nothing, a score, or five landmarks with two or three numbers each.
_COLUMNS = (5, 6, 15, 20)
_CLASS_LISTS = ("classes.txt", "obj.names", "classes.names", "labels/classes.txt")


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


def read_yolo(folder: Path, pictures: Sequence[Path], files: dict[Path, Path]) -> list[Sample]:
    """As YOLO has it, a picture without a label file holds no face."""
    _check_none_left_over(folder, files)
    rows = {picture: _rows(file) for picture, file in files.items()}
    used = {name for own in rows.values() for name, _ in own}
    classes = face_classes(_class_names(folder, next(iter(files.values())).parent), used, folder)
    samples = []
    for picture in pictures:
        width, height = picture_size(picture)
        labels = [
            Label(((x - w / 2) * width, (y - h / 2) * height, w * width, h * height), classes[name])
            for name, (x, y, w, h) in rows.get(picture, [])
            if name in classes
        ]
        samples.append(Sample.of(picture, labels))
    return samples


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


def _rows(file: Path) -> list[tuple[str, list[float]]]:
    rows = []
    for number, line in enumerate(_text(file).splitlines(), 1):
        line = line.partition("#")[0]
        fields = [field.strip(",") for field in line.replace(";", " ").split()]
        fields = fields[0].split(",") if len(fields) == 1 else fields
        if not any(fields):
            continue
        try:
            if len(fields) not in _COLUMNS:
                raise ValueError
            # Between spaces, a comma can only be a decimal mark.
            box = [float(field.replace(",", ".")) for field in fields[1:5]]
            name = str(int(float(fields[0].replace(",", "."))))
        except (ValueError, OverflowError):
            raise InputError(
                f"{file}, line {number}: expected a class number, centre x, centre y, width and "
                f"height, not {line.strip()[:60]!r}"
            ) from None
        if not all(-0.5 <= value <= 1.5 for value in box) or min(box[2:]) < 0:
            raise InputError(
                f"{file}, line {number}: a box is four fractions of the picture's size, from 0 "
                f"to 1, not {' '.join(fields[1:5])}"
            )
        rows.append((name, box))
    return rows


def _class_names(folder: Path, labels: Path) -> dict[str, str]:
    """From the nearest list of classes; a split such as `images/train` lies two folders down."""
    for place in (labels, folder, *folder.resolve().parents[:2]):
        for name in _CLASS_LISTS:
            if (place / name).is_file():
                return {str(i): n for i, n in enumerate(_text(place / name).strip().splitlines())}
        for file in sorted(place.glob("data*.y*ml")):
            if names := _yaml_names(file):
                return names
    return {}


def _yaml_names(file: Path) -> dict[str, str]:
    import yaml

    try:
        content = yaml.safe_load(_text(file))
    except yaml.YAMLError as error:
        raise InputError(f"{file} is not valid YAML: {error}") from error
    names = content.get("names") if isinstance(content, dict) else None
    names = dict(enumerate(names)) if isinstance(names, list) else names
    return {str(key): str(name) for key, name in names.items()} if isinstance(names, dict) else {}
