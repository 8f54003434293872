"""A report in one HTML file, which needs nothing else to be shown."""

import base64
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from pathlib import Path

import cv2
import numpy as np

from facecue_common.atomic import atomically
from facecue_common.media.pictures import read_picture
from facecue_common.pyramid import Pyramid
from facecue_training.evaluation import Evaluation, Table
from facecue_training.plots import plots
from facecue_training.scoring import MIN_IOU

_WORST, _SIDE, _CONTEXT = 16, 160, 2.0
_MISS, _FALSE_ALARM = (14, 127, 255), (40, 39, 214)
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
tr > :first-child { text-align: left; padding-left: 0 }
figure { margin: 0 } img { max-width: 100%; display: block }
.plots figcaption { font-weight: 600 }
.crops { gap: 10px } .crops figure { width: 120px; font-size: 12px } small { color: #666 }
</style></head><body><h1>facecue evaluation</h1>"""


def write_report(path: Path, evaluations: Sequence[Evaluation], detector: str) -> None:
    """`detector` says in words what was measured."""
    introduction = (
        f"<p>{escape(detector)}. A detection is a hit when it overlaps a face that has no better "
        f"one with IoU ≥ {MIN_IOU}. Dots mark the threshold, at which views and groups are "
        "measured too.</p>"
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
                face.sample.path,
                face.sample.boxes[face.number].tolist(),
                _MISS,
                f"score {face.score:.3f}" if face.hit else "not found",
            )
            for face in misses[:_WORST]
        )
        yield _section("crops misses", crops)
    yield _heading("false alarms", len(alarms))
    crops = (
        _crop(sample.path, face.box, _FALSE_ALARM, f"score {face.score:.3f}")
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
    return "<table><tr>" + "<tr>".join(rows) + "</table>"


def _crop(path: Path, box: Sequence[float], colour: tuple[int, int, int], caption: str) -> str:
    x, y, width, height = box
    extent = _CONTEXT * max(width, height)
    square = np.array([[x + width / 2, y + height / 2, extent]])
    crop = Pyramid(read_picture(path)).in_colour(True).windows(square, _SIDE)[0]
    left, top = (round(_SIDE * (1 - side / extent) / 2) for side in (width, height))
    cv2.rectangle(crop, (left, top), (_SIDE - left, _SIDE - top), colour, 2)
    jpeg = cv2.imencode(".jpg", crop, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()
    return (
        f'<figure title="{escape(str(path))}">{_image(jpeg, "jpeg", path.name)}<figcaption>'
        f"{caption}, {max(width, height):.0f} px<br><small>{escape(path.name)}</small>"
        "</figcaption></figure>"
    )


def _image(content: bytes, kind: str, description: str) -> str:
    source = f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
    return f'<img alt="{escape(description)}" src="{source}">'
