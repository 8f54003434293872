"""Sets of labelled pictures or crops, and how to tell which kind a path holds."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from facecue_common.arrays import Image
from facecue_common.errors import InputError, SettingError
from facecue_common.folders import visible_files
from facecue_common.media.pictures import PICTURE_SUFFIXES, picture_size
from facecue_training.labels import coco, yolo
from facecue_training.labels.classes import Classes
from facecue_training.labels.crops import Crops, read_crop_arrays, read_crop_folders
from facecue_training.labels.sample import VALIDATION_SHARE, Sample

__all__ = ["VALIDATION_SHARE", "Crops", "Dataset", "Sample", "read_dataset", "read_datasets"]

_LABEL_FOLDERS = re.compile(r"labels?|annotations?", re.IGNORECASE)
_PICTURE_FOLDERS = re.compile(r"images?|imgs?|jpegimages|data", re.IGNORECASE)
_OTHER_LABELS = {".json", ".jsonl", ".xml", ".csv", ".tsv", ".xlsx", ".mat"}


@dataclass(frozen=True)
class Dataset:
    """Whole pictures, crops, or both."""

    name: str
    samples: list[Sample]
    crops: Crops | None = None
    #: How many of `samples` are taken to hold no face only for want of a label.
    unlabelled: int = 0
    #: The classes in its label files, whether they hold faces or not.
    classes: Classes | None = None

    def describe(self) -> str:
        """What was read, for the user to check."""
        if crops := self.crops:
            text = f"{len(crops.faces):,} face and {len(crops.non_faces):,} non-face crops"
            return text + f", {len(self.samples):,} faceless pictures" * bool(self.samples)
        if self.unlabelled == len(self.samples):
            return f"{len(self.samples):,} pictures without labels, which count as faceless"
        faces = sum(int((~sample.ignored).sum()) for sample in self.samples)
        text = f"{len(self.samples):,} pictures, {faces:,} faces"
        if self.unlabelled:
            text += f" ({self.unlabelled:,} pictures have no labels, and count as faceless)"
        return text

    def part(self, *, held_out: bool) -> "Dataset":
        """The validation part, or the rest. Of crops, the last of each kind are held out."""

        def share(crops: list[Image]) -> list[Image]:
            kept = len(crops) - int(len(crops) * VALIDATION_SHARE)
            return crops[kept:] if held_out else crops[:kept]

        crops = self.crops and Crops(share(self.crops.faces), share(self.crops.non_faces))
        return Dataset(self.name, [s for s in self.samples if s.held_out == held_out], crops)


def read_datasets(paths: Sequence[Path], face_classes: Collection[str] = ()) -> list[Dataset]:
    """Read several sets. A misspelt class is refused: its faces would become background."""
    datasets = [read_dataset(path, face_classes) for path in paths]
    classes = [dataset.classes for dataset in datasets if dataset.classes]
    for name in face_classes:
        if not any(own.called(name) for own in classes):
            known = sorted({own.names.get(key, key) for own in classes for key in own.used})
            raise SettingError(
                f"no class is named {name!r}; there are: {', '.join(known) or 'none'}"
            )
    return datasets


def read_dataset(folder: Path, face_classes: Collection[str] = ()) -> Dataset:
    """Read COCO or YOLO labels, crops, or a folder of pictures that hold no face.

    In place of a folder, the path may name a COCO file or an .npz file of crops. `face_classes`
    are the names or numbers of classes that hold faces, besides one called "face".
    """
    try:
        if folder.is_dir():
            return _read_folder(folder, face_classes)
        if folder.suffix.lower() == ".npz":
            return Dataset(folder.stem, [], read_crop_arrays(folder))
        if folder.suffix.lower() != ".json" and folder.exists():
            raise InputError(f"{folder} is not a folder, a COCO .json file or an .npz file")
        content, root = coco.load_json(folder), folder.parent
        if _LABEL_FOLDERS.fullmatch(root.resolve().name):
            root = root.resolve().parent
        return _coco_set(root, folder, content, _pictures(visible_files(root)), face_classes)
    except OSError as error:
        raise InputError(f"can't read {error.filename or folder}: {error.strerror}") from error


def _read_folder(folder: Path, face_classes: Collection[str]) -> Dataset:
    name, files = folder.resolve().name, [f for f in visible_files(folder) if not _in_model(f)]
    pictures = _pictures(files)
    if not pictures:
        raise InputError(f"{folder} holds no pictures")
    if (named := folder / "labels.json") in files:
        return _coco_set(folder, named, coco.load_json(named), pictures, face_classes)
    if label_files := yolo.label_files(pictures):
        samples, classes = yolo.read_yolo(folder, pictures, label_files, face_classes)
        return Dataset(name, samples, None, len(pictures) - len(label_files), classes)
    contents = {file: coco.load_json(file) for file in files if file.suffix.lower() == ".json"}
    match [file for file, content in contents.items() if coco.is_coco(content)]:
        case [file]:
            return _coco_set(folder, file, contents[file], pictures, face_classes)
        case [first, second, *_]:
            raise InputError(
                f"{folder} holds several label files, such as {first} and {second}: "
                "name each file that you want in place of the folder"
            )
    _check_no_stray_labels(folder, files, pictures)
    crops, faceless = read_crop_folders(folder, pictures)
    for picture in faceless:
        picture_size(picture)
    return Dataset(name, [Sample.of(picture) for picture in faceless], crops, len(faceless))


def _in_model(file: Path) -> bool:
    return file.name == "manifest.json" and file.with_name("arrays.npz").exists()


def _pictures(files: Sequence[Path]) -> list[Path]:
    return [file for file in files if file.suffix.lower() in PICTURE_SUFFIXES]


def _coco_set(
    root: Path, file: Path, content: object, pictures: Sequence[Path], face_classes: Collection[str]
) -> Dataset:
    samples, classes = coco.read_coco(file, content, pictures, face_classes)
    if not samples:
        raise InputError(f"{file} lists no images")
    return Dataset(root.resolve().name, samples, classes=classes)


def _check_no_stray_labels(folder: Path, files: Sequence[Path], pictures: Sequence[Path]) -> None:
    """Pictures whose labels were not understood, or lie next door, must not pass as faceless."""
    for file in files:
        if _may_be_labels(file):
            raise InputError(
                f"{file} looks like labels, but is neither a COCO file nor a YOLO file with its "
                "picture's name: convert it or, if it holds no labels, move it away"
            )
    parent = folder.resolve().parent
    if not _PICTURE_FOLDERS.fullmatch(folder.resolve().name):
        nearby = [path for path in parent.iterdir() if _LABEL_FOLDERS.search(path.name)]
    else:
        nearby = list(parent.iterdir())
    stems = {picture.stem for picture in pictures}
    for path in sorted(nearby):
        is_label_folder = path.is_dir() and _LABEL_FOLDERS.search(path.name)
        for file in visible_files(path) if is_label_folder else [path]:
            if _may_be_labels(file) and (file.stem in stems or _names_one_of(file, pictures)):
                raise InputError(
                    f"{folder} has no labels of its own, but {file} seems to label it: name "
                    "a folder that holds both, with YOLO's in images/ and labels/, or, if these "
                    "pictures hold no face, move their folder elsewhere"
                )


def _may_be_labels(file: Path) -> bool:
    suffix = file.suffix.lower()
    return file.is_file() and (
        suffix in _OTHER_LABELS or (suffix == ".txt" and yolo.holds_boxes(file))
    )


def _names_one_of(file: Path, pictures: Sequence[Path]) -> bool:
    content = file.read_bytes()
    return any(picture.name.encode(errors="replace") in content for picture in pictures[:20])
