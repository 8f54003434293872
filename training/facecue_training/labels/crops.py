"""Crops that each show one face, or none."""

import re
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from facecue_common.arrays import Image
from facecue_common.errors import InputError
from facecue_common.media.pictures import picture_size, read_picture

_FACES = re.compile(r"faces?|pos|positives?", re.IGNORECASE)
_NON_FACES = re.compile(r"no[nt]?[-_ ]?faces?|neg|negatives?", re.IGNORECASE)
#: A non-face picture with no side shorter than this is a scene, of which any part may mislead.
_SCENE = 200


@dataclass(frozen=True)
class Crops:
    """Grey or BGR pictures, of any sizes."""

    faces: list[Image]
    non_faces: list[Image]


def read_crop_folders(folder: Path, pictures: Sequence[Path]) -> tuple[Crops | None, list[Path]]:
    """The crops under `faces` and `non_faces`, if there are any, and the other whole pictures."""
    if _FACES.fullmatch(folder.resolve().name) and all(p.parent == folder for p in pictures):
        raise InputError(
            f"{folder} has no labels: if it holds face crops, name the folder above it, which "
            "may hold only `faces` and `non_faces`"
        )
    faces, non_faces, scenes, others = (list[Path]() for _ in range(4))
    for picture in pictures:
        names = picture.relative_to(folder).parts[:-1]
        if any(map(_NON_FACES.fullmatch, names)):
            (scenes if min(picture_size(picture)) >= _SCENE else non_faces).append(picture)
        elif any(map(_FACES.fullmatch, names)):
            faces.append(picture)
        else:
            others.append(picture)
    if not faces and not non_faces:
        return None, list(pictures)
    if others:
        raise InputError(f"{others[0]} is in neither the faces nor the non_faces folder")
    return Crops(list(map(read_picture, faces)), list(map(read_picture, non_faces))), scenes


def read_crop_arrays(file: Path) -> Crops:
    """An .npz file with `faces` and `non_faces`, each uint8 and (n, height, width[, 3])."""
    try:
        with file.open("rb") as opened, np.lib.npyio.NpzFile(opened) as arrays:
            stacks = {name: arrays.get(name) for name in ("faces", "non_faces")}
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{file} is damaged or is not an .npz file of arrays") from error
    crops = []
    for name, stack in stacks.items():
        if stack is None:
            raise InputError(f'{file} has no array named "{name}"')
        if len(stack) and (
            stack.dtype != np.uint8 or stack.ndim < 3 or stack.shape[3:] not in ((), (3,))
        ):
            raise InputError(
                f'"{name}" in {file} must be uint8 of shape (n, height, width) or '
                f"(n, height, width, 3), not {stack.dtype} of shape {stack.shape}"
            )
        crops.append(list(stack))
    return Crops(*crops)
