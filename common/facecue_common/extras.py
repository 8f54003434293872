"""The optional parts of the install."""

from importlib.util import find_spec

from facecue_common.errors import SettingError

#: The modules that each extra in pyproject.toml brings.
EXTRAS = {
    "papers": ("numba",),
    "train": ("matplotlib", "scipy", "sklearn"),
    "torch": ("onnx", "safetensors", "torch"),
    "cluster": ("distributed",),
}


def require_extra(extra: str, purpose: str) -> None:
    """Say what to install if `extra` is missing. Call this before any work: it imports nothing."""
    if not all(find_spec(module) for module in EXTRAS[extra]):
        raise SettingError(f'{purpose} needs the `{extra}` extra: pip install "facecue[{extra}]"')
