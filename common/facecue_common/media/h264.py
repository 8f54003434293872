"""H.264 without delay: each picture gives one packet, and each packet one picture."""

from fractions import Fraction

import av
import cv2
import numpy as np

from facecue_common.arrays import Image
from facecue_common.errors import InputError

#: x264's constant rate factor, and the ceiling on what that may cost: 6.4 Mbit/s for 720p at 30
#: frames a second. Smaller frames may spend as much as those of `_LEAST_PIXELS`.
_QUALITY, _BITS_A_PIXEL, _LEAST_PIXELS = 23, 0.23, 500_000
#: The rate only gives the ceiling its unit: frames carry no times.
_RATE = 30


class H264Encoder:
    """Encodes pictures of one size; only the first is a key frame. Its output is repeatable."""

    def __init__(self, width: int, height: int) -> None:
        self._codec = codec = av.CodecContext.create("libx264", "w")
        codec.width, codec.height, codec.pix_fmt = _even(width), _even(height), "yuv420p"
        codec.time_base, codec.framerate = Fraction(1, _RATE), Fraction(_RATE)
        # With more threads, the rate control would depend on their timing.
        codec.thread_count = 1
        kilobits = int(max(width * height, _LEAST_PIXELS) * _BITS_A_PIXEL * _RATE / 1000)
        codec.options = {
            "preset": "ultrafast",
            "tune": "zerolatency",
            "crf": str(_QUALITY),
            "x264-params": f"keyint=infinite:vbv-maxrate={kilobits}:vbv-bufsize={kilobits // 4}",
        }
        self._count = 0

    def encode(self, image: Image) -> bytes:
        below, beside = image.shape[0] % 2, image.shape[1] % 2
        if below or beside:
            image = cv2.copyMakeBorder(image, 0, below, 0, beside, cv2.BORDER_REPLICATE)
        if image.ndim == 3:
            planes = cv2.cvtColor(image, cv2.COLOR_BGR2YUV_I420)
        else:
            planes = np.vstack([image, np.full_like(image[::2], 128)])
        frame = av.VideoFrame.from_numpy_buffer(np.asarray(planes, np.uint8), "yuv420p")
        frame.pts = self._count
        self._count += 1
        return b"".join(map(bytes, self._codec.encode(frame)))


class H264Decoder:
    """Decodes pictures of one size, from a key frame on."""

    def __init__(self, width: int, height: int) -> None:
        self._width, self._height = width, height
        self._codec = av.CodecContext.create("h264", "r")
        self._codec.thread_count = 1
        # FFmpeg counts its own padding against this limit.
        most = (width + 128) * (height + 64)
        self._codec.options = {"max_pixels": str(most), "flags": "low_delay"}

    def decode(self, payload: bytes | bytearray, grey: bool) -> Image:
        try:
            frames = self._codec.decode(av.Packet(bytes(payload)))
        except av.FFmpegError:
            frames = []
        wanted = (_even(self._width), _even(self._height), "yuv420p")
        if [(f.width, f.height, f.format.name) for f in frames] != [wanted]:
            raise InputError("it is not one 4:2:0 H.264 picture of the size in its header")
        planes = frames[0].to_ndarray()
        image = planes if grey else cv2.cvtColor(planes, cv2.COLOR_YUV2BGR_I420)
        return np.ascontiguousarray(image[: self._height, : self._width], np.uint8)


def _even(length: int) -> int:
    return length + length % 2
