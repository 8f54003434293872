"""Models on disk: a folder with a JSON manifest, one file of arrays, and ONNX graphs."""

import contextlib
import hashlib
import io
import json
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from facecue_common.arrays import Array
from facecue_common.atomic import atomically
from facecue_common.errors import FacecueError, ModelError

FORMAT_VERSION = 2
SHIPPED = Path(__file__).parent / "models"
#: The shipped models whose networks a server runs; the first is the default.
NETWORK_PROFILES = ("fast", "accurate")
_MANIFEST, _ARRAYS = "manifest.json", "arrays.npz"


@dataclass(frozen=True)
class Part:
    """The fitted numbers of one stage."""

    settings: Mapping[str, Any] = field(default_factory=dict)
    arrays: Mapping[str, Array] = field(default_factory=dict)
    graph: bytes = b""

    @cached_property
    def digest(self) -> str:
        """A short name for the graph's exact weights."""
        return _sha256(self.graph)[:16]

    def levels(self) -> tuple[list[float], list[float]]:
        """What each of the 256 levels of a network's output means: as a logit, and as an offset."""
        with reading_parts():
            levels = np.arange(256) - self.settings["zero"]
            logits, offsets = ((levels * step).tolist() for step in self.settings["steps"])
        return logits, offsets


@dataclass(frozen=True)
class Model:
    profile: str
    parts: Mapping[str, Part]
    #: The score from which a face is reported by default.
    threshold: float
    #: The settings that it was trained with.
    training: Mapping[str, Any] = field(default_factory=dict)
    #: `name`, `credit` and `terms` of each set that it was trained on.
    data: list[dict[str, str]] = field(default_factory=list)


@contextlib.contextmanager
def reading_parts() -> Iterator[None]:
    """A part or a setting that is missing or of the wrong kind means a damaged model."""
    try:
        yield
    except FacecueError:
        raise
    except (KeyError, TypeError, ValueError) as error:
        raise ModelError(f"the model is damaged: {error} is missing or wrong") from error


def load_model(folder: Path) -> Model:
    """Read a model, checking every file against the manifest."""
    if not (folder / _MANIFEST).is_file():
        raise ModelError(f"{folder} is not a model: it has no {_MANIFEST}")
    try:
        manifest = json.loads((folder / _MANIFEST).read_bytes())
        if manifest["format_version"] > FORMAT_VERSION:
            raise ModelError(
                f"{folder} has model format {manifest['format_version']}, and this facecue reads "
                f"up to {FORMAT_VERSION}: upgrade facecue"
            )
        files = {name: (folder / Path(name).name).read_bytes() for name in manifest["sha256"]}
        for name, content in files.items():
            if _sha256(content) != manifest["sha256"][name]:
                raise ValueError(f"{name} does not match its checksum")
        arrays: dict[str, dict[str, Array]] = {name: {} for name in manifest["parts"]}
        for key, array in np.load(io.BytesIO(files[_ARRAYS])).items():
            part, name = key.rsplit(".", 1)
            arrays[part][name] = array
        parts = {
            name: Part(dict(settings), arrays[name], files.get(f"{name}.onnx", b""))
            for name, settings in manifest["parts"].items()
        }
        profile, threshold = str(manifest["profile"]), float(manifest["threshold"])
        return Model(profile, parts, threshold, manifest["training"], manifest["data"])
    except KeyError as error:
        raise ModelError(f"the model in {folder} is damaged: {error} is missing") from error
    except (OSError, ValueError, TypeError, AttributeError, zipfile.BadZipFile) as error:
        raise ModelError(f"the model in {folder} is damaged: {error}") from error


def check_destination(folder: Path) -> None:
    """Refuse a folder that holds anything but a model, since saving replaces it whole."""
    if not folder.exists():
        return
    if not folder.is_dir():
        raise ModelError(f"{folder} is a file, and a model is a folder")
    try:
        own = {_MANIFEST, *json.loads((folder / _MANIFEST).read_bytes())["sha256"]}
    except (OSError, ValueError, KeyError, TypeError):
        own = set()
    if others := sorted(path.name for path in folder.iterdir() if path.name not in own):
        raise ModelError(
            f"{folder} holds {others[0]}, which is no part of a model: name a new folder"
        )


def save_model(model: Model, folder: Path) -> None:
    """Write a model whole or not at all, replacing an earlier model in that folder."""
    check_destination(folder)
    arrays: dict[str, Any] = {
        f"{name}.{key}": array
        for name, part in model.parts.items()
        for key, array in part.arrays.items()
    }
    packed = io.BytesIO()
    np.savez_compressed(packed, **arrays)
    files = {f"{name}.onnx": part.graph for name, part in model.parts.items() if part.graph}
    files[_ARRAYS] = packed.getvalue()
    manifest = {
        "format_version": FORMAT_VERSION,
        "profile": model.profile,
        "threshold": model.threshold,
        "parts": {name: part.settings for name, part in model.parts.items()},
        "training": model.training,
        "data": model.data,
        "sha256": {name: _sha256(content) for name, content in files.items()},
    }
    files[_MANIFEST] = (json.dumps(manifest, indent=2, ensure_ascii=False) + "\n").encode()

    with atomically(folder.resolve()) as draft:
        draft.mkdir()
        for name, content in files.items():
            (draft / name).write_bytes(content)


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
