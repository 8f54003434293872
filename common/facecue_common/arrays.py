"""Names for the array types that cross module borders."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

#: uint8 pixels: (height, width) grey, or (height, width, 3) BGR.
Image: TypeAlias = NDArray[Any]
#: Any other numeric array; docstrings give the shape.
Array: TypeAlias = NDArray[Any]
