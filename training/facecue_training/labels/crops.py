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
from facecue_common.pictures import read_picture

_FACES = re.compile(r"faces?|pos|positives?", re.IGNORECASE)
_NON_FACES = re.compile(r"no[nt]?[-_ ]?faces?|neg|negatives?", re.IGNORECASE)


@dataclass(frozen=True)
class Crops:
    """Grey or BGR pictures, of any sizes."""

    faces: list[Image]
    non_faces: list[Image]


def read_crop_folders(folder: Path, pictures: Sequence[Path]) -> Crops | None:
    """The crops under `faces` and `non_faces`; `None` if the folder has neither."""
    faces, non_faces, others = [], [], []
    for picture in pictures:
        names = picture.relative_to(folder).parts[:-1]
        if any(map(_NON_FACES.fullmatch, names)):
            non_faces.append(picture)
        elif any(map(_FACES.fullmatch, names)):
            faces.append(picture)
        else:
            others.append(picture)
    if not faces and not non_faces:
        return None
    if others:
        raise InputError(f"{others[0]} is in neither the faces nor the non_faces folder")
    return Crops(list(map(read_picture, faces)), list(map(read_picture, non_faces)))


def read_crop_arrays(file: Path) -> Crops:
    """An .npz file with `faces` and `non_faces`, each uint8 and (n, height, width[, 3])."""
    try:
        with np.lib.npyio.NpzFile(file) as arrays:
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
