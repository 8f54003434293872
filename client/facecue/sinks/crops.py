"""Cut faces out."""

from facecue.face import Face
from facecue_common.arrays import Image

#: A crop reaches this share of the face's size beyond each side of its box.
_MARGIN = 0.25


def crop(image: Image, face: Face) -> Image:
    """A view of the face with some of its surroundings."""
    x, y, width, height = face.box
    pad = round(_MARGIN * max(width, height))
    return image[max(y - pad, 0) : y + height + pad, max(x - pad, 0) : x + width + pad]
