"""The page on which blurred copies are checked and corrected."""

import json
from collections.abc import Awaitable, Callable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from facecue.blur.corrections import Drawn
from facecue.blur.doubts import NOTABLE, best_frame, moments
from facecue.blur.frames import Frames, frame_times
from facecue.blur.plan import CHANCE, FRAME, ROLL, Plan, Track, X
from facecue.blur.review import Copy, Review
from facecue.sinks.pictures import encode_picture
from facecue.state import key_for
from facecue.web.pages import PageServer
from facecue_common.arrays import Image
from facecue_common.errors import FacecueError, InputError
from facecue_common.media.pictures import open_picture

#: Takes a request's query or JSON body, and gives a response or what to send as JSON.
Answer = Callable[[Mapping[str, Any]], object]
_THUMBNAIL = 64


class _Shown(NamedTuple):
    """Where a copy's pixels come from: its original if it can be corrected, or else itself."""

    path: Path
    frames: int
    #: Of a video.
    times: list[float] | None


class ReviewServer(PageServer):
    def __init__(self, review: Review, port: int = 0) -> None:
        self._review, self._names = review, dict[str, str]()
        # Thumbnails jump about, and must not take the frames in view with them.
        self._frames, self._thumbnails = Frames(), Frames()
        self._unplanned = lru_cache(2)(lambda name, _: _as_it_is(review.folder / name))
        reads: dict[str, Answer] = {
            "files": self._files,
            "file": self._file,
            "marks": self._marks,
            "image": self._image,
            "thumbnail": self._thumbnail,
        }
        routes = [Route(f"/{name}", _endpoint(answer)) for name, answer in reads.items()]
        routes.append(Route("/edit", _endpoint(self._edit), methods=["POST"]))
        routes.append(Route("/save", _endpoint(self._save), methods=["POST"]))
        super().__init__("review.html", routes, "the review page", port)

    def close(self) -> None:
        super().close()
        self._frames.close()
        self._thumbnails.close()

    def _files(self, _: Mapping[str, Any]) -> object:
        copies = self._review.copies()
        self._names = {key_for(copy.name): copy.name for copy in copies}
        return {
            "folder": str(self._review.folder),
            "copies": [_listed(copy) for copy in copies],
            "missing": self._review.not_copied(),
        }

    def _file(self, asked: Mapping[str, Any]) -> object:
        copy = self._copy(asked)
        empty = {"frames": 0, "times": [], "tracks": [], "drawn": {}, "moments": [], "edits": 0}
        try:
            shown = self._shown(copy)
        except InputError:
            return _listed(copy) | empty
        answer = _listed(copy) | empty | {"frames": shown.frames, "times": shown.times or []}
        if copy.locked:
            return answer
        corrected = self._review.corrected(copy)
        plan = corrected.covers.plan
        return answer | {
            "times": plan.times,
            "tracks": [_track(plan, track) for track in plan.tracks if _is_notable(plan, track)],
            "drawn": corrected.corrections.drawn,
            "moments": moments(plan),
            "edits": corrected.corrections.edits,
            "plan": str(self._review.plan_path(copy)),
        }

    def _marks(self, asked: Mapping[str, Any]) -> object:
        if (copy := self._copy(asked)).locked:
            return {"marks": []}
        covers, frame = self._review.corrected(copy).covers, int(asked["frame"])
        return {"size": covers.plan.size_of(frame), "marks": covers.marks(frame)}

    def _image(self, asked: Mapping[str, Any]) -> Response:
        copy, frame = self._copy(asked), int(asked["frame"])
        image, profile = self._pixels(self._frames, copy, frame)
        if not (copy.locked or asked.get("original") == "true"):
            image = self._review.corrected(copy).covers.paint(frame, image)
        return Response(encode_picture("shown.jpg", image, profile), media_type="image/jpeg")

    def _thumbnail(self, asked: Mapping[str, Any]) -> Response:
        plan = self._review.corrected(copy := self._copy(asked)).covers.plan
        track = {track.name: track for track in plan.tracks}[asked["track"]]
        best = track.rows[track.rows[:, CHANCE].argmax()]
        image = self._pixels(self._thumbnails, copy, int(best[FRAME]))[0]
        x, y, across, down = best[X:ROLL]
        half = 1.3 * max(across, down)
        stretch = np.divide(image.shape[1::-1], plan.size_of(track.first))
        size, centre = np.ceil(2 * half * stretch).astype(int), stretch * (x, y)
        crop = cv2.getRectSubPix(image, size.tolist(), centre.tolist())
        small = cv2.resize(crop, (_THUMBNAIL, _THUMBNAIL), interpolation=cv2.INTER_AREA)
        return Response(encode_picture("face.jpg", small), media_type="image/jpeg")

    def _edit(self, asked: Mapping[str, Any]) -> object:
        name = self._copy(asked).name
        if "track" in asked:
            self._review.decide(name, asked["track"], asked["hidden"] is not False)
        elif "box" in asked:
            self._review.draw(name, str(asked["name"]), _drawn(asked["box"]))
        elif "checked" in asked:
            self._review.tick(name, bool(asked["checked"]))
        elif asked["undo"]:
            self._review.undo(name)
        return self._file(asked)

    def _save(self, asked: Mapping[str, Any]) -> object:
        saved = list(self._review.save(self._copy(asked).name if "file" in asked else None))
        return [_listed(self._review.copy(name)) | {"error": error} for name, error in saved]

    def _copy(self, asked: Mapping[str, Any]) -> Copy:
        if asked["file"] not in self._names:
            raise HTTPException(404, "there is no such copy: reload the page")
        return self._review.copy(self._names[asked["file"]])

    def _shown(self, copy: Copy) -> _Shown:
        if copy.locked:
            return self._unplanned(copy.name, copy.key)
        plan = self._review.corrected(copy).plan
        return _Shown(Path(plan.original.path), plan.frames, plan.times if plan.video else None)

    def _pixels(self, frames: Frames, copy: Copy, number: int) -> tuple[Image, bytes | None]:
        shown = self._shown(copy)
        if number not in range(shown.frames):
            raise HTTPException(404, "there is no such frame")
        return frames.get(shown.path, number, shown.times)


def _endpoint(answer: Answer) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        try:
            asked = await request.json() if request.method == "POST" else request.query_params
            content = await run_in_threadpool(answer, asked)
        except (FacecueError, OSError) as error:
            return _json({"error": str(error)}, 409)
        except (LookupError, TypeError, ValueError, OverflowError) as error:
            return _json({"error": f"the request is not understood ({error!r})"}, 400)
        return content if isinstance(content, Response) else _json(content)

    return endpoint


def _json(content: object, status: int = 200) -> Response:
    """In ASCII, since a file's name need not be valid Unicode."""
    return Response(json.dumps(content), status, media_type="application/json")


def _drawn(numbers: list[float] | None) -> Drawn | None:
    if numbers is None:
        return None
    left, top, right, bottom, first, last = map(float, numbers)
    return Drawn(left, top, right, bottom, int(first), int(last))


def _listed(copy: Copy) -> dict[str, Any]:
    return vars(copy) | {"id": key_for(copy.name)}


def _is_notable(plan: Plan, track: Track) -> bool:
    return track.hidden or track.decided or plan.chance_of(track) >= NOTABLE


def _track(plan: Plan, track: Track) -> dict[str, Any]:
    frames = track.rows[:, FRAME].astype(int)
    runs = np.split(frames, np.flatnonzero(np.diff(frames) > 1) + 1)
    return {
        "name": track.name,
        "hidden": track.hidden,
        "decided": track.decided,
        "chance": plan.chance_of(track),
        "best": best_frame(track),
        "spans": [[int(run[0]), int(run[-1])] for run in runs],
    }


def _as_it_is(path: Path) -> _Shown:
    if path.suffix.lower() == ".mp4":
        times = frame_times(path)
        return _Shown(path, len(times), times)
    with open_picture(path) as picture:
        return _Shown(path, len(picture.pages), None)
