"""Choose an open container's video and sound, and decode them together."""

import contextlib
import io
import struct
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import av
from av.container import InputContainer
from av.stream import Disposition

from facecue_common.errors import InputError
from facecue_common.media.footage import Footage, Sound, SoundTrack, VideoFrame
from facecue_common.media.packets import Clock, PacketDecoder

__all__ = ["Decoder", "Footage", "Sound", "VideoFrame", "video_streams"]

#: Sound in these codecs goes into an MP4 file as it is; any other is encoded again.
_MP4_SOUND = {"aac", "mp3", "ac3", "eac3", "alac", "flac", "opus"}
#: An encoder starts with this many packets, at most, that are not meant to be heard.
_PRIMING = 2


def video_streams(container: InputContainer) -> list[av.VideoStream]:
    """Without cover pictures and the stills of chapters; the one that a player shows is first."""
    stills = Disposition.attached_pic | Disposition.timed_thumbnails
    streams = [stream for stream in container.streams.video if not stream.disposition & stills]
    most = max((stream.frames for stream in streams), default=0)
    # Several programs are, as a rule, one video in several qualities.
    by_size = len(container.programs) > 1

    def rank(stream: av.VideoStream) -> tuple[int, ...]:
        if not stream.cctx:
            return ()
        default = bool(stream.disposition & Disposition.default)
        return default, 4 * stream.frames >= most, by_size * stream.cctx.width * stream.cctx.height

    return sorted(streams, key=rank, reverse=True)


class Decoder:
    """Decodes a container's main video stream, and gathers its sound if asked to."""

    def __init__(
        self, container: InputContainer, threads: int | None, sound: bool, local: bool = True
    ) -> None:
        streams = video_streams(container)
        if not streams or not streams[0].cctx:
            raise InputError("it holds no video that can be decoded")
        self.stream = stream = streams[0]
        #: The tracks that are neither searched nor copied, in words.
        self.left_out = [f"video track {other.index + 1}" for other in streams[1:]]
        rate, shape = stream.guessed_rate or 30, stream.sample_aspect_ratio or 1
        self.footage = Footage(
            Fraction(rate.numerator, rate.denominator),
            Fraction(shape.numerator, shape.denominator),
            crop=struct.unpack("<4I", stream.cctx.coded_side_data.get("frame_cropping", bytes(16))),
            threads=threads,
            length=(container.duration or 0) / av.time_base,
        )
        #: The time at which the file starts, in seconds.
        self.origin = origin = max(container.start_time or 0, 0) / av.time_base
        unit = float(stream.time_base)
        self.video = PacketDecoder(stream.cctx, self.footage, unit, origin, live=not local)
        self._tracks: dict[int, tuple[int, Clock]] = {}
        for audio in container.streams.audio if sound else ():
            if not (audio.cctx and audio.cctx.sample_rate and audio.cctx.channels):
                self.left_out.append(f"sound track {audio.index + 1}, which can't be decoded")
                continue
            # A connection may close while its sound is still being written.
            original = audio if local and _goes_as_it_is(audio) else None
            self._tracks[audio.index] = (len(self._tracks), Clock(origin))
            self.footage.sound_tracks.append(
                SoundTrack(audio.cctx.sample_rate, audio.cctx.channels, original)
            )
        #: Sound that no frame has taken yet.
        self.sound: list[Sound] = []

    def decode(self, packet: "av.Packet[Any]") -> Iterator[VideoFrame]:
        """The frames that this packet, of any stream, completes."""
        if packet.stream is not self.stream:
            with contextlib.suppress(av.FFmpegError):
                self._gather(packet)
            return
        for frame in self.video.decode(packet):
            frame.sound, self.sound = self.sound, []
            yield frame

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


def _goes_as_it_is(audio: av.AudioStream) -> bool:
    """Whether a copy can take the packets. Those that an edit list cuts off must not get there."""
    if audio.cctx.codec.canonical_name not in _MP4_SOUND:
        return False
    if sum(entry.is_discard for entry in audio.index_entries) > _PRIMING:
        return False
    try:
        with av.open(io.BytesIO(), "w", "mp4") as trial:
            trial.add_stream_from_template(audio)
            trial.start_encoding()
    except (av.FFmpegError, ValueError):
        return False
    return True
