"""A report in one HTML file, which needs nothing else to be shown."""

import base64
from collections.abc import Iterable, Iterator, Mapping, Sequence
from html import escape
from pathlib import Path

import cv2
import numpy as np

from facecue_common.atomic import atomically
from facecue_common.media.pictures import read_picture
from facecue_common.pyramid import Pyramid
from facecue_training.datasets import Sample
from facecue_training.evaluation import Evaluation, Table
from facecue_training.plots import plots
from facecue_training.scoring import MIN_IOU

_WORST, _SIDE, _CONTEXT = 16, 480, 2.5
_MISS, _FALSE_ALARM = (14, 127, 255), (40, 39, 214)
_LABEL, _IGNORED, _DETECTION = (44, 190, 44), (170, 170, 170), (255, 170, 40)
_KEY = (
    "Click a crop to enlarge it. The thick box is the miss (orange) or the false alarm (red). "
    "Other labels are green, or grey if they are ignored, and other detections are blue."
)
_HEAD = """<!doctype html>
<html lang="en"><head><meta charset="utf-8"><title>facecue evaluation</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
body { font: 15px/1.45 system-ui, sans-serif; max-width: 1040px; margin: 2em auto; padding: 0 1em;
  color: #222; background: #fff; overflow-wrap: anywhere }
h2 { border-top: 1px solid #ccc; padding-top: 1em }
section { display: flex; flex-wrap: wrap; gap: 1em 3em; align-items: start; margin: 1em 0 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .2em .6em; border-bottom: 1px solid #e4e4e4; text-align: right }
th, td { overflow-wrap: normal } td { white-space: nowrap }
tr > :first-child { text-align: left; padding-left: 0; white-space: normal }
.scrolls { max-width: 100%; overflow-x: auto }
dl { display: grid; grid-template-columns: max-content 1fr; gap: .1em 1em } dt { color: #666 }
dd { margin: 0 }
figure { margin: 0 } img { max-width: 100%; display: block }
.plots figcaption { font-weight: 600 }
.crops { gap: 10px } .crops figure { width: 120px; font-size: 12px } small { color: #666 }
.crops label { cursor: zoom-in } .crops input { position: absolute; opacity: 0 }
.crops figure:has(:checked) { width: 480px; font-size: inherit }
.crops label:has(:checked) { cursor: zoom-out } .crops :focus-visible + img { outline: 2px solid }
</style></head><body><h1>facecue evaluation</h1>"""


def write_report(
    path: Path, evaluations: Sequence[Evaluation], settings: Mapping[str, object]
) -> None:
    """`settings` are those of what was measured, by name."""
    recorded = "".join(f"<dt>{escape(n)}<dd>{escape(str(v))}" for n, v in settings.items())
    introduction = (
        f"<dl>{recorded}</dl><p>A detection is a hit when it overlaps a face that has no better "
        f"one with IoU ≥ {MIN_IOU}. Dots mark the threshold, at which views and groups are "
        f"measured too. {_KEY}</p>"
    )
    parts = (part for evaluation in evaluations for part in _set(evaluation))
    page = "\n".join([_HEAD, introduction, *parts, "</body></html>\n"])
    with atomically(path) as partial:
        partial.write_text(page, "utf-8", errors="replace")


def _set(evaluation: Evaluation) -> Iterator[str]:
    curve = evaluation.curve
    yield f"<h2>{escape(evaluation.name)}</h2>"
    yield f"<p>{curve.pictures:,} pictures, {curve.faces:,} faces</p>"
    yield _section("tables", map(_table, evaluation.tables()))
    figures = (
        f"<figure><figcaption>{title}</figcaption>{_image(svg, 'svg+xml', title)}</figure>"
        for title, svg in plots(evaluation).items()
    )
    yield _section("plots", figures)

    misses, alarms = evaluation.misses(), evaluation.false_alarms()
    if curve.faces:
        yield _heading("misses", len(misses))
        crops = (
            _crop(
                evaluation,
                face.sample,
                face.sample.boxes[face.number].tolist(),
                _MISS,
                f"score {face.score:.3f}" if face.hit else "not found",
            )
            for face in misses[:_WORST]
        )
        yield _section("crops misses", crops)
    yield _heading("false alarms", len(alarms))
    crops = (
        _crop(evaluation, sample, face.box, _FALSE_ALARM, f"score {face.score:.3f}")
        for sample, face in alarms[:_WORST]
    )
    yield _section("crops alarms", crops)


def _heading(things: str, count: int) -> str:
    if not count:
        return f"<h3>No {things}</h3>"
    return f"<h3>Worst {things} <small>{min(count, _WORST)} of {count:,}</small></h3>"


def _section(kind: str, parts: Iterable[str]) -> str:
    return f'<section class="{kind}">{"".join(parts)}</section>'


def _table(table: Table) -> str:
    header, *body = ([escape(cell) for cell in row] for row in table.rows)
    rows = ["<th>" + "<th>".join(header), *("<td>" + "<td>".join(row) for row in body)]
    return '<div class="scrolls"><table><tr>' + "<tr>".join(rows) + "</table></div>"


def _crop(
    evaluation: Evaluation,
    sample: Sample,
    box: Sequence[float],
    colour: tuple[int, int, int],
    caption: str,
) -> str:
    path, (x, y, width, height) = sample.path, box
    extent = _CONTEXT * max(width, height)
    square = np.array([[x + width / 2, y + height / 2, extent]])
    crop = Pyramid(read_picture(path)).in_colour(True).windows(square, _SIDE)[0]
    [faces] = (picture.faces for picture in evaluation.judged if picture.sample is sample)
    boxes: list[tuple[Sequence[float], tuple[int, int, int], int]] = [
        *(
            (own, _IGNORED if ignored else _LABEL, 3)
            for own, ignored in zip(sample.boxes, sample.ignored, strict=True)
        ),
        *((face.box, _DETECTION, 3) for face in faces if face.score >= evaluation.threshold),
        (box, colour, 6),
    ]
    corner, zoom = square[0, :2] - extent / 2, _SIDE / extent
    for own, own_colour, line in boxes:
        start = np.subtract(own[:2], corner)
        ends = (zoom * np.array([start, start + own[2:]])).clip(-_SIDE, 2 * _SIDE)
        first, last = ends.round().astype(int).tolist()
        cv2.rectangle(crop, first, last, own_colour, line)
    jpeg = cv2.imencode(".jpg", crop, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()
    return (
        f'<figure title="{escape(str(path))}"><label><input type="checkbox">'
        f"{_image(jpeg, 'jpeg', path.name)}</label><figcaption>"
        f"{caption}, {max(width, height):.0f} px<br><small>{escape(path.name)}</small>"
        "</figcaption></figure>"
    )


def _image(content: bytes, kind: str, description: str) -> str:
    source = f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
    return f'<img alt="{escape(description)}" src="{source}">'
