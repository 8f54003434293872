"""What fails one source, and lets the run go on."""

import cv2

from facecue.source import Source
from facecue.video.addresses import public_name
from facecue_common.errors import InputError

FAULTS = (InputError, MemoryError, cv2.error)


def describe_fault(source: Source, error: Exception) -> str:
    """A message that names the source and the cause."""
    if isinstance(error, MemoryError) or getattr(error, "code", None) == cv2.Error.StsNoMem:
        return f"there is not enough memory for {source.name}"
    message, location = str(error).strip(), public_name(source.location)
    if location not in message:
        return f"{source.name}: {message}"
    return message if source.live else message.replace(location, source.name)
