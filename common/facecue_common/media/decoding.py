"""Turn an open container into upright, timed frames."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from fractions import Fraction
from typing import Any, NamedTuple

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.stream import Disposition
from av.video.reformatter import VideoReformatter

from facecue_common.arrays import Image
from facecue_common.errors import InputError

#: Sound in these codecs goes into an MP4 file as it is; any other is encoded again.
_MP4_SOUND = {"aac", "mp3", "ac3", "eac3", "alac", "flac", "opus"}
#: A timestamp this many seconds before the last one starts a new recording, joined to the old.
_JOIN = 1


class SoundTrack(NamedTuple):
    rate: int
    channels: int
    #: The stream whose packets are passed on untouched; without one, they are decoded.
    original: av.AudioStream | None = None


class Sound(NamedTuple):
    #: An index into `Footage.sound_tracks`.
    track: int
    time: float
    content: "av.Packet[Any] | av.AudioFrame"


@dataclass
class Footage:
    """What the frames of one file or connection have in common."""

    rate: Fraction = Fraction(30)
    #: A stored pixel's width over its height.
    pixel_shape: Fraction = Fraction(1)
    sound_tracks: list[SoundTrack] = field(default_factory=list)
    #: How a player turns the stored picture: transposed or not, then by this `cv2.flip` code.
    transposed: bool = False
    flip: int | None = None
    threads: int | None = None
    _converter: VideoReformatter = field(default_factory=VideoReformatter)

    def turn_as(self, picture: av.VideoFrame) -> None:
        """Take the rotation and mirroring that a phone recorded."""
        if (matrix := picture.side_data.get("DISPLAYMATRIX")) is not None:
            a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
            self.transposed = abs(b) > abs(a)
            across, down = (c, b) if self.transposed else (a, d)
            self.flip = {(1, 0): 1, (0, 1): 0, (1, 1): -1}.get((across < 0, down < 0))

    def upright(self, picture: av.VideoFrame) -> Image:
        bgr = self._converter.reformat(picture, format="bgr24", threads=self.threads)
        image: Image = np.ascontiguousarray(bgr.to_ndarray())
        image = cv2.transpose(image) if self.transposed else image
        return image if self.flip is None else cv2.flip(image, self.flip)


@dataclass(slots=True)
class VideoFrame:
    #: From 0. A live source also numbers the frames that it skips.
    number: int
    #: Seconds from the start, and for how many the frame is shown.
    time: float
    duration: float
    picture: av.VideoFrame
    footage: Footage
    #: The sound that came since the previous frame.
    sound: list[Sound] = field(default_factory=list)
    #: Live sources only: the Unix time at which the frame came, and the frames skipped so far.
    arrived: float | None = None
    skipped: int | None = None
    _image: Image | None = None

    @property
    def image(self) -> Image:
        """Upright BGR pixels, converted on first use."""
        if self._image is None:
            self._image = self.footage.upright(self.picture)
        return self._image

    @property
    def utc(self) -> str | None:
        """When a live frame came, in ISO 8601."""
        if self.arrived is None:
            return None
        moment = datetime.fromtimestamp(self.arrived, UTC)
        return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


class _Clock:
    """Makes one stream's timestamps rise, even where they are missing, repeated or restarted."""

    def __init__(self, origin: float) -> None:
        self._shift, self._last, self._expected = -origin, -np.inf, 0.0

    def time(self, stamp: int | None, unit: float, duration: float) -> float:
        time = self._expected if stamp is None else stamp * unit + self._shift
        if time < self._last - _JOIN:
            self._shift += self._expected - time
            time = self._expected
        self._last = max(time, self._last + 1e-4)
        self._expected = self._last + duration
        return self._last


class Decoder:
    """Decodes a container's main video stream, and gathers its sound if asked to."""

    def __init__(
        self, container: InputContainer, threads: int | None, sound: bool, local: bool = True
    ) -> None:
        streams = [
            stream
            for stream in container.streams.video
            if stream.cctx and not stream.disposition & Disposition.attached_pic
        ]
        if not streams:
            raise InputError("it holds no video that can be decoded")
        self.stream = max(streams, key=lambda stream: stream.cctx.width * stream.cctx.height)
        # Each thread that decodes whole frames holds one back.
        self.stream.cctx.thread_type = "AUTO" if local else "SLICE"
        self.stream.cctx.thread_count = threads or 0
        rate, shape = self.stream.guessed_rate or 30, self.stream.sample_aspect_ratio or 1
        self.footage = Footage(
            Fraction(rate.numerator, rate.denominator),
            Fraction(shape.numerator, shape.denominator),
            threads=threads,
        )
        origin = max(container.start_time or 0, 0) / av.time_base
        self._clock = _Clock(origin)
        self._tracks: dict[int, tuple[int, _Clock]] = {}
        for audio in container.streams.audio if sound else ():
            if audio.cctx and audio.cctx.sample_rate and audio.cctx.channels:
                # A connection may close while its sound is still being written.
                kept = local and audio.cctx.codec.canonical_name in _MP4_SOUND
                self._tracks[audio.index] = (len(self._tracks), _Clock(origin))
                self.footage.sound_tracks.append(
                    SoundTrack(audio.cctx.sample_rate, audio.cctx.channels, audio if kept else None)
                )
        self._count = 0
        #: Sound that no frame has taken yet.
        self.sound: list[Sound] = []
        #: Video packets that could not be decoded, not counting those before the first frame.
        self.damaged = 0

    def decode(self, packet: "av.Packet[Any]") -> Iterator[VideoFrame]:
        """The frames that this packet, of any stream, completes."""
        is_video = packet.stream is self.stream
        try:
            if not is_video:
                self._gather(packet)
                return
            pictures = self.stream.decode(packet)
        except av.FFmpegError:
            # A recording that starts between key frames opens with packets that mean nothing.
            self.damaged += is_video and self._count > 0
            return
        unit = float(self.stream.time_base)
        for picture in pictures:
            if not self._count:
                self.footage.turn_as(picture)
            duration = picture.duration * unit or float(1 / self.footage.rate)
            time = self._clock.time(picture.best_effort_timestamp, unit, duration)
            sound, self.sound = self.sound, []
            self._count += 1
            yield VideoFrame(self._count - 1, time, duration, picture, self.footage, sound)

    def _gather(self, packet: "av.Packet[Any]") -> None:
        if not packet.size or packet.stream_index not in self._tracks:
            return
        track, clock = self._tracks[packet.stream_index]
        unit = float(packet.time_base)
        if self.footage.sound_tracks[track].original:
            time = clock.time(packet.pts, unit, (packet.duration or 0) * unit)
            self.sound.append(Sound(track, time, packet))
            return
        for samples in packet.decode():
            time = clock.time(samples.pts, unit, samples.samples / samples.sample_rate)
            self.sound.append(Sound(track, time, samples))
