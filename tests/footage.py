"""Make and read real video files."""

import contextlib
import io
import json
from fractions import Fraction
from functools import cache

import av
import cv2
import numpy as np
from skimage import data as samples

from facecue_cli.main import main

#: Where the face lies in the portrait that `scene` pastes.
FACE = (26, 25, 42, 53)
_BITS = 16


@cache
def _portrait():
    head = cv2.cvtColor(samples.astronaut()[16:216, 128:320], cv2.COLOR_RGB2BGR)
    return cv2.resize(head, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def scene(*corners, size=(320, 160), number=None):
    """A plain picture with a 96 x 100 portrait at each corner, and a number in a strip on top."""
    image = np.full((size[1], size[0], 3), (150, 110, 70), np.uint8)
    for x, y in corners:
        image[y : y + 100, x : x + 96] = _portrait()
    for bit in range(_BITS if number is not None else 0):
        image[:8, 8 * bit : 8 * bit + 8] = 255 * (number >> bit & 1)
    return image


def face_at(x, y):
    return (x + FACE[0], y + FACE[1], *FACE[2:])


def number_in(image):
    return sum(int(image[4, 8 * bit + 4, 1] > 128) << bit for bit in range(_BITS))


def walk(count, **settings):
    """A portrait that moves to the right."""
    return [scene((20 + 2 * n, 30), number=n, **settings) for n in range(count)]


def write_clip(
    path,
    images,
    *,
    codec="libx264",
    pixels="yuv420p",
    times=None,
    sound=None,
    sound_rate=48000,
    prepare=lambda file, stream: None,
    **opening,
):
    """At 25 frames a second, or at `times`. `sound` names the codec of a tone as long."""
    with av.open(str(path), "w", **opening) as file:
        stream = file.add_stream(codec, 25, {"preset": "ultrafast"} if codec == "libx264" else {})
        stream.cctx.height, stream.cctx.width = images[0].shape[:2]
        stream.cctx.pix_fmt, stream.cctx.thread_count = pixels, 1
        stream.cctx.time_base = unit = Fraction(1, 1000 if times else 25)
        if codec != "libx264":
            stream.cctx.bit_rate = 2_000_000
        audio = sound and file.add_stream(sound, sound_rate, layout="mono")
        prepare(file, stream)
        for number, image in enumerate(images):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "bgr24")
            frame.pts, frame.time_base = round(times[number] * 1000) if times else number, unit
            file.mux(stream.encode(frame))
            if audio:
                file.mux(audio.encode(tone(number, sound_rate)))
        for each in (*file.streams.video, *file.streams.audio):
            file.mux(each.encode())
    return path


def tone(number, rate, frames_a_second=25):
    """One frame's share of a 440 Hz tone."""
    count = rate // frames_a_second
    wave = np.sin((number * count + np.arange(count)) * 2 * np.pi * 440 / rate) * 9000
    frame = av.AudioFrame.from_ndarray(wave.astype(np.int16)[None], "s16", "mono")
    frame.sample_rate, frame.pts, frame.time_base = rate, number * count, Fraction(1, rate)
    return frame


def read_clip(path):
    """The times and the pixels, as PyAV alone reads them."""
    with av.open(str(path)) as file:
        frames = [(f.time, f.to_ndarray(format="bgr24")) for f in file.decode(video=0)]
    return [time for time, _ in frames], [image for _, image in frames]


def read_sound(path):
    """When the sound starts, its length in seconds, and its strongest frequency."""
    with av.open(str(path)) as file:
        frames = list(file.decode(audio=0))
    wave, rate = np.concatenate([f.to_ndarray()[0] for f in frames]), frames[0].sample_rate
    return frames[0].time, len(wave) / rate, np.abs(np.fft.rfft(wave)).argmax() * rate / len(wave)


def detect(*arguments):
    """Run `facecue detect` in this process: its status, JSON lines and messages."""
    out, messages = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(messages):
        status = main(["detect", "--format", "jsonl", *map(str, arguments)])
    return status, [json.loads(line) for line in out.getvalue().splitlines()], messages.getvalue()
