"""Streams of pictures to a gRPC server, over a link that may break."""

import itertools
import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import TypeVar

import grpc

from facecue.link.base import Stream
from facecue.link.call import BrokenCallError, Call
from facecue.link.dialler import Dialler
from facecue.link.packing import EncodedFrame, Packer
from facecue_common import wire
from facecue_common.errors import InputError, ServerError
from facecue_common.frames import AttentionRequest, Frame, Pixels
from facecue_common.media.pictures import PictureFile
from facecue_common.targets import Targets
from facecue_common.v1 import attention_pb2 as pb

#: With several servers, stills move to a new call this often, so that one that is back gets work.
_STILLS_A_CALL = 100
#: What the server says of a frame that it can't take, or that its attention fails on.
ABOUT_THE_FRAME = {grpc.StatusCode.INVALID_ARGUMENT, grpc.StatusCode.INTERNAL}

Recovered = TypeVar("Recovered")


class RemoteStream(Stream):
    """Keeps the unanswered frames, and offers them to whichever call it has."""

    def __init__(self, dialler: Dialler, request: AttentionRequest, live: bool) -> None:
        self._dialler, self._video = dialler, request.video
        self._hello = wire.encode_request(request)
        call = dialler.dial(self._hello, forever=live)
        self._call: Call | None = call
        self._limits, self.needs = call.welcome.limits, wire.decode_needs(call.welcome.needs)
        #: What the first server said. Others that take its place must be able to do the same.
        self._welcome = call.welcome
        compression, local = dialler.server.compression, dialler.route.is_local
        self._as_it_is = compression == "auto" and self.needs.pixels is not Pixels.NONE
        self._packer = Packer(compression, local, request.video, kept=request.video and not live)
        self._unanswered: deque[EncodedFrame] = deque()
        #: How many of those the call has been given.
        self._offered = 0

    def close(self) -> None:
        self._hang_up()
        self._unanswered.clear()

    def _decodes(self, format_: pb.VideoFormat) -> bool:
        """Whether a video is to travel as its own packets."""
        return (
            self._as_it_is
            and format_.codec in self._welcome.video_codecs
            and format_.width_px * format_.height_px <= self._limits.max_video_pixels
        )

    def _pack(self, frame: Frame) -> None:
        if frame.width * frame.height > (most := self._limits.max_frame_pixels):
            raise InputError(
                f"{frame.width} x {frame.height} is over the {most / 1e6:g} megapixels that "
                f"{self._dialler.name} takes"
            )
        self._unanswered.append(self._packer.pack(frame))

    def _offer(self, most: int | None = None) -> None:
        most = min(most or self._limits.max_frames_in_flight, len(self._unanswered))
        while self._call and not self._call.ended and self._offered < most:
            self._call.send(self._unanswered[self._offered])
            self._offered += 1

    def _settle(self) -> EncodedFrame:
        self._offered = max(self._offered - 1, 0)
        return self._unanswered.popleft()

    def _adopt(self, call: Call) -> Call:
        self._hang_up()
        self._call, self._limits = call, call.welcome.limits
        first, now = self._welcome, call.welcome
        lacking = first.jpeg_files > now.jpeg_files or {*first.video_codecs} - {*now.video_codecs}
        if lacking or now.needs != first.needs:
            raise ServerError(f"{self._dialler.name} now wants other input: is it another version?")
        return call

    def _hang_up(self) -> None:
        if self._call:
            self._call.close()
        self._call, self._offered = None, 0


class ExactStream(RemoteStream):
    """Answers each frame once, as an unbroken link would have.

    The server's answers depend only on the bytes since the last key frame, so a new call is first
    given those again, and the targets that the caller has already had are left out.
    """

    def __init__(self, dialler: Dialler, request: AttentionRequest) -> None:
        super().__init__(dialler, request, live=False)
        #: The answered frames since the last key frame.
        self._history: list[EncodedFrame] = []

    def close(self) -> None:
        super().close()
        self._history.clear()

    def send_file(self, picture: PictureFile) -> bool:
        pixels = picture.size[0] * picture.size[1]
        wanted = self._as_it_is and self._welcome.jpeg_files
        jpeg = picture.bare_jpeg() if wanted and pixels <= self._limits.max_frame_pixels else None
        if not jpeg or len(jpeg.content) > wire.most_payload_bytes(pixels):
            return False
        header = pb.FrameHeader(
            number=self._sent,
            width_px=jpeg.size[0],
            height_px=jpeg.size[1],
            encoding=pb.ENCODING_JPEG_FILE,
            payload_bytes=len(jpeg.content),
            key=True,
            orientation=jpeg.orientation,
        )
        self._unanswered.append(EncodedFrame(header, memoryview(jpeg.content)))
        self._sent += 1
        with self._dialler.in_turn():
            self._offer()
        return True

    def _send(self, frame: Frame) -> None:
        self._pack(frame)
        with self._dialler.in_turn():
            self._offer()

    def _receive(self) -> Iterator[Targets]:
        def again(call: Call) -> Targets:
            self._replay(call)
            self._offer(1)
            return Targets.join(list(call.answer(header)))

        header, given = self._unanswered[0].header, 0
        if header.key:
            self._history.clear()
        try:
            for targets in self._offered_call().answer(header):
                given += len(targets)
                yield targets
        except BrokenCallError as broken:
            try:
                rest = self._recover(broken, again)[given:]
            except InputError as error:
                self._settle()
                raise InputError(f"frame {header.number}: " * self._video + str(error)) from None
            if rest:
                yield rest
        encoded = self._settle()
        if self._video:
            self._history.append(encoded)
        elif len(self._dialler.route.addresses) > 1 and self._sent % _STILLS_A_CALL == 0:
            self._hang_up()

    def _offered_call(self) -> Call:
        """A call that has the oldest frame, or that has broken since it was given it."""
        call = self._call
        if not call or (call.ended and not self._offered):
            call = self._adopt(self._dialler.dial(self._hello))
            self._replay(call)
        if self._offered < len(self._unanswered):
            with self._dialler.in_turn():
                self._offer()
        return call

    def _replay(self, call: Call) -> None:
        ahead = self._limits.max_frames_in_flight
        for encoded in self._history[:ahead]:
            call.send(encoded)
        for index, encoded in enumerate(self._history):
            deque(call.answer(encoded.header), maxlen=0)
            if index + ahead < len(self._history):
                call.send(self._history[index + ahead])

    def _recover(self, broken: BrokenCallError, again: Callable[[Call], Recovered]) -> Recovered:
        """Try `again` on new calls, while the server works on nothing else of ours.

        Raises `InputError` if what was sent is to blame.
        """
        dialler, crashes, since = self._dialler, 0, time.monotonic()
        for attempt in itertools.count():
            if broken.orderly and broken.code in ABOUT_THE_FRAME:
                raise self._skip(f"{dialler.name} refused it: {broken}")
            if attempt > 1 and time.monotonic() - since > dialler.server.patience:
                break
            held = self._call.welcome.instance if self._call and self._call.owed else None
            self._hang_up()
            if not broken.orderly:
                dialler.note_loss(str(broken))
            dialler.pause(attempt)
            with dialler.alone():
                call = self._adopt(dialler.dial(self._hello))
                if broken.abrupt and held and held != call.welcome.instance:
                    crashes, since = crashes + 1, time.monotonic()
                if crashes == 2:
                    raise self._skip(f"it brought down {dialler.name} twice, and is skipped")
                try:
                    return again(call)
                except BrokenCallError as once_more:
                    broken = once_more
        raise dialler.gave_up(str(broken))

    def _skip(self, why: str) -> InputError:
        self._hang_up()
        return InputError(why)
