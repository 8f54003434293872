"""A model, its attention and the user's settings, put together."""

import math
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from facecue.face import VIEWS, Face, landmarks_and_roll, view_of
from facecue.link.base import Link, Server, Stream
from facecue.link.embedded import EmbeddedLink, attention_class, options_of
from facecue.profiles.base import Detections, SearchSettings
from facecue.profiles.names import profile_class, profile_for
from facecue.profiles.turned import TurnedProfile
from facecue.stats import Stats
from facecue_common.arrays import Array, Image
from facecue_common.errors import SettingError
from facecue_common.frames import DEFAULT_MIN_FACE, SMALLEST_MIN_FACE, AttentionRequest, Size
from facecue_common.model_files import SHIPPED, Model, Part, load_model, reading_parts
from facecue_common.options import resolve_options
from facecue_common.polygons import Polygon, inside
from facecue_common.pyramid import Pyramid
from facecue_common.targets import Targets


class Pipeline:
    """The steps that still pictures and video share. Threads can share it, but not its streams."""

    def __init__(
        self,
        model: Model,
        attention: str | None = None,
        server: Server | None = None,
        threshold: float | None = None,
        min_face: float | None = None,
        max_face: float | None = None,
        threads: int | None = None,
        options: Mapping[str, float] | None = None,
        stop: threading.Event | None = None,
        rotated: bool = False,
        ignore: tuple[Polygon, ...] = (),
    ) -> None:
        self.threshold = model.threshold if threshold is None else threshold
        self.default_threshold = threshold is None
        profile = profile_for(model)
        self._smallest = profile.SMALLEST_KEPT if min_face is None else min_face
        min_face = DEFAULT_MIN_FACE if min_face is None else min_face
        max_face = math.inf if max_face is None else max_face
        if not 0 <= self.threshold <= 1:
            raise SettingError(f"threshold must be from 0 to 1, not {threshold}")
        if not SMALLEST_MIN_FACE <= min_face < math.inf:
            raise SettingError(f"min_face must be at least {SMALLEST_MIN_FACE} px, not {min_face}")
        if not max_face >= min_face:
            raise SettingError(f"max_face ({max_face}) must be at least min_face ({min_face})")

        method, options = attention or profile.DEFAULT_ATTENTION, options or {}
        own = {name: value for name, value in options.items() if name in profile.OPTIONS}
        self.settings = SearchSettings(method, min_face, max_face, threads, own)
        with reading_parts():
            self.profile = profile(model, self.settings)
            networks = {name: model.parts[name] for name in ("glance", "look") if profile.DESCRIBED}
        if rotated and not profile.DESCRIBED:
            self.profile = TurnedProfile(self.profile)
        #: Whether the profile looks at pictures itself, and not only at what attention describes.
        self.needs_pixels = not profile.DESCRIBED
        if attention_class(method).LEARNED:
            networks["attention"] = _attention_weights(model)

        digests = defaultdict(str, {name: part.digest for name, part in networks.items()})
        self._request = AttentionRequest(
            method,
            digests["attention"],
            min_face,
            max_face,
            options={name: options[name] for name in options.keys() - own.keys()},
            glance=digests["glance"],
            look=digests["look"],
            rotated=rotated,
            ignore=ignore,
        )
        self._embedded = EmbeddedLink((*networks.values(),), threads)
        resolve_options(options, {**options_of(self._request), **profile.OPTIONS})
        #: Whether there is a server, and it is offered the sources' own bytes.
        self.relays = server is not None and server.compression == "auto"
        self.link: Link = _remote_link(server, stop) if server else self._embedded

    def open(self, video: bool = False, live: bool = False) -> Stream:
        """Start a stream of frames to attention."""
        return self.link.open(replace(self._request, video=video), live)

    def saliency_map(self, frames: Iterable[Image]) -> tuple[Array, Targets]:
        """Attention's map of the last frame, from 0 to 1 and at any resolution, and its targets.

        A server sends no map, so this is always computed in this process.
        """
        options = self._request.options.items()
        known = options_of(replace(self._request, look=""))
        bare = replace(self._request, look="", options={k: v for k, v in options if k in known})
        return self._embedded.open(bare).saliency_map(list(map(Pyramid, frames)))

    def classify(self, picture: Pyramid, batches: Iterator[Targets], stats: Stats) -> Detections:
        """Decide on a frame's targets while they arrive."""

        def counted() -> Iterator[Targets]:
            while True:
                asked = time.perf_counter()
                targets = next(batches, None)
                stats.attention_seconds += time.perf_counter() - asked
                if targets is None:
                    return
                stats.targets += len(targets)
                yield targets

        start = time.perf_counter() - stats.attention_seconds
        detections = self.profile.find(picture, counted(), stats)
        stats.classifier_seconds += time.perf_counter() - stats.attention_seconds - start
        stats.frames += 1
        return detections

    def classify_together(
        self, pictures: Sequence[Pyramid], targets: Sequence[Targets], stats: Stats
    ) -> list[Detections]:
        """The same, for several frames whose targets have all come."""
        start = time.perf_counter()
        found = self.profile.find_together(pictures, targets, stats)
        stats.classifier_seconds += time.perf_counter() - start
        stats.targets += sum(map(len, targets))
        stats.frames += len(pictures)
        return found

    def faces(self, picture: Pyramid | Size, found: Detections) -> list[Face]:
        """The detections that pass the threshold and the size limits, as users see them."""
        faces = []
        for index, ((x, y, width, height), score) in enumerate(
            zip(found.boxes.tolist(), found.scores.tolist(), strict=True)
        ):
            score = round(score, 6)
            if score < self.threshold:
                break
            if max(width, height) < self._smallest or min(width, height) > self.settings.max_face:
                continue
            left, right = max(round(x), 0), min(round(x + width), picture.width)
            top, bottom = max(round(y), 0), min(round(y + height), picture.height)
            middle = (x + width / 2) / picture.width, (y + height / 2) / picture.height
            if right <= left or bottom <= top or inside(self._request.ignore, *middle):
                continue
            yaw = None if found.yaws is None else round(float(found.yaws[index]), 1) + 0.0
            view = None if yaw is None else view_of(yaw)
            if found.views is not None:
                view = VIEWS[int(found.views[index])]
            points = roll = None
            if found.landmarks is not None:
                points, roll = landmarks_and_roll(found.landmarks[index].tolist())
            box = left, top, right - left, bottom - top
            faces.append(Face(box, score, view, yaw, None, points, roll))
        return faces


def choose_model(profile: str | None, model: str | Path | Model | None) -> Model:
    """A model names its own profile; without one, the profile's shipped model is used."""
    if model is None:
        profile_class(profile or "fast")
        return _load_shipped(profile or "fast")
    chosen = model if isinstance(model, Model) else load_model(Path(model))
    if profile not in (None, chosen.profile):
        raise SettingError(f"the model is for the {chosen.profile} profile, not for {profile}")
    return chosen


@cache
def _load_shipped(profile: str) -> Model:
    """Read once: a process pool makes a detector afresh for each task."""
    return load_model(SHIPPED / profile)


def _attention_weights(model: Model) -> Part:
    return model.parts.get("attention") or _load_shipped("fast").parts["attention"]


def _remote_link(server: Server, stop: threading.Event | None) -> Link:
    # Imported here because gRPC takes long to load, and embedded runs have no use for it.
    from facecue.link.remote import RemoteLink

    return RemoteLink(server, stop)
