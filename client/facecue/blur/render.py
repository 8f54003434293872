"""Make a copy from an original and its covers, without any search."""

import contextlib
import threading
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from facecue.blur.covers import Covers
from facecue.sinks.pictures import picture_writer
from facecue_common.errors import InputError
from facecue_common.media.pictures import open_picture


class Rendered(NamedTuple):
    #: False if the copy ends before its original does.
    whole: bool = True
    sound: bool = False


def render(
    covers: Covers, path: Path, threads: int | None = None, stop: threading.Event | None = None
) -> Rendered:
    """Write the copy to `path`, whose suffix gives its format. Refuses a changed original."""
    plan = covers.plan
    plan.original.check(thorough=True)
    rendered = _video(covers, path, threads, stop) if plan.video else _picture(covers, path)
    plan.original.check(thorough=False)
    return rendered


def _picture(covers: Covers, path: Path) -> Rendered:
    plan = covers.plan
    with open_picture(Path(plan.original.path)) as picture:
        _check_length(covers, len(picture.pages))
        with picture_writer(path, picture, animated=bool(plan.times)) as add:
            for number, page in enumerate(picture.pages):
                if number:
                    picture.turn_to(page)
                copy = covers.paint(number, picture.decode())
                add(copy, picture.colour_profile, picture.duration or 0)
    return Rendered()


def _video(
    covers: Covers, path: Path, threads: int | None, stop: threading.Event | None
) -> Rendered:
    # Imported here because PyAV takes long to load, and pictures have no use for it.
    from facecue.video.files import open_video
    from facecue_common.media.encoding import Encoder

    plan, file = covers.plan, None
    with open_video(plan.original.path, threads, sound=True) as frames:
        try:
            for number, frame in enumerate(islice(frames, plan.frames)):
                file = file or Encoder(path, frame, threads, mute=plan.look.mute)
                file.write(frame, covers.paint(number, frame.image))
                if stopped := bool(stop and stop.is_set() and file.frames < plan.frames):
                    break
            assert file
            if plan.whole and not stopped:
                _check_length(covers, file.frames + sum(1 for _ in frames))
        except BaseException:
            if file:
                # The file is being thrown away because of an error that matters more.
                with contextlib.suppress(Exception):
                    file.close()
            raise
        file.close()
    return Rendered(plan.whole and not stopped, file.has_sound)


def _check_length(covers: Covers, frames: int) -> None:
    """Covers that are out of step would leave faces showing."""
    plan = covers.plan
    if frames != plan.frames:
        raise InputError(
            f"{plan.original.path} has {frames} frames and its plan {plan.frames}: blur it again"
        )
