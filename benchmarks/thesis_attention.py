"""Tables 5.1 to 5.3: how often attention alone lands on a face."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice

import cv2
import numpy as np

from facecue import Detector
from facecue.run.saliency import attend
from facecue_common.arrays import Array, Image
from facecue_common.boxes import centres_of
from facecue_common.media.pictures import read_picture
from facecue_common.pyramid import Pyramid
from facecue_common.targets import Targets
from pages import publish, table
from thesis_runs import PAGE, cmu
from tracking_clips import recorded

NEAR, FEW, QCIF, HISTORY = 25, 4, (176, 144), 20
#: By the number of targets: the blind grid's columns and rows, and the thesis's four figures.
TABLES = {
    10: ((5, 2), ["29.2%", "65.3%", "37.8%", "77.9%"]),
    30: ((6, 5), ["30.9%", "71.6%", "59.9%", "84.2%"]),
}
#: The thesis's motion targets and hits, and Itti's hits.
CLIPS = {
    "akiyo": ("48", "1/1", "1/1"),
    "irene": ("625", "1/1", "1/1"),
    "carphone": ("268", "1/1", "1/1"),
    "trevor": ("3,147", "5/6", "4/6"),
    "news": ("129", "2/2", "2/2"),
    "silent": ("917", "1/1", "2/2"),
}


def attention() -> None:
    _stills()
    _clips()


def targets_in(
    method: str, images: Iterable[Image], options: Mapping[str, float] | None = None
) -> Iterator[Targets]:
    """Each picture's targets, the first choice first."""
    with Detector("thesis", method, threads=1, options=options) as detector:
        stream = detector.pipeline.open()
        for image in images:
            stream.send(Pyramid(image))
            targets = Targets.join(list(stream.receive()))
            by_saliency = np.argsort(-targets.saliencies, kind="stable")
            yield targets if method == "itti" else targets[by_saliency]


def _reached(points: Array, boxes: Array, within: float) -> Array:
    """For each box, whether a point lies in it or within this distance of it along both axes."""
    return (abs(points[:, None] - centres_of(boxes)) <= boxes[:, 2:] / 2 + within).all(2).any(0)


def _grid(image: Image, cells: tuple[int, int]) -> Array:
    return (np.indices(cells).reshape(2, -1).T + 0.5) / cells * image.shape[1::-1]


def _stills() -> None:
    images = [read_picture(sample.path) for sample in cmu()]
    boxes = [sample.boxes[~sample.ignored] for sample in cmu()]
    few = np.concatenate([np.full(len(faces), len(faces) <= FEW) for faces in boxes])
    found = {method: list(targets_in(method, images)) for method in ("itti", "learned")}
    rows = []
    for count, (cells, published) in TABLES.items():
        points = {f"`{name}`": [t.centres[:count] for t in each] for name, each in found.items()}
        points["blind {} by {} grid".format(*cells)] = [_grid(image, cells) for image in images]
        rows.append([count, "thesis, Itti", *published])
        for name, each in points.items():
            rows.append([count, name])
            for within in 0, NEAR:
                hit = np.concatenate([_reached(*p, within) for p in zip(each, boxes, strict=True)])
                rows[-1] += [f"{hit.mean():.1%}", f"{hit[few].mean():.1%}"]
    header = ["targets", "attention", f"on face, all {len(few)}", f"on face, {few.sum()} of few"]
    publish(PAGE, "stills", table([*header, "within 25 px, all", "within 25 px, of few"], rows))


def _clips() -> None:
    motion = Detector("thesis", "motion", options={"spacing": 1}).pipeline
    clips, rows = {clip.name: clip for clip in recorded()}, []
    for name, (count, by_motion, by_itti) in CLIPS.items():
        originals = list(islice(clips[name].frames(), HISTORY + 1))
        frames = [cv2.resize(frame, QCIF, interpolation=cv2.INTER_AREA) for frame in originals]
        first, last = (
            labels[:, :4] * QCIF[0] / originals[0].shape[1]
            for labels in (clips[name].labels[0], clips[name].labels[HISTORY])
        )
        moving = attend(motion, frames).targets.centres
        itti, learned = (next(targets_in(m, frames)).centres[:10] for m in ("itti", "learned"))
        rows.append(
            [
                name,
                f"{len(moving):,} ({count})",
                f"{_hits(moving, last)} ({by_motion})",
                f"{_hits(itti, first)} ({by_itti})",
                _hits(learned, first),
                _hits(_grid(frames[0], TABLES[10][0]), first),
            ]
        )
    header = ["clip", "`motion` targets", "`motion`", "`itti`", "`learned`", "blind 5 by 2 grid"]
    publish(PAGE, "clips", table(header, rows))


def _hits(points: Array, boxes: Array) -> str:
    return f"{_reached(points, boxes, NEAR).sum()}/{len(boxes)}"
