"""An evaluation's curves, as SVG."""

import io
from collections.abc import Mapping

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, ScalarFormatter

from facecue_training.evaluation import Evaluation
from facecue_training.scoring import Curve

#: Text stays text, for the browser to set in any script, and is never read as a formula.
_STYLE = {"svg.fonttype": "none", "text.parse_math": False, "font.family": "sans-serif"}
_MOST_POINTS, _MOST_LINES = 400, 10


def plots(evaluation: Evaluation) -> dict[str, bytes]:
    """By title: the ROC curve, one for each split of the faces, and the threshold's effect."""
    sets = {"ROC": {"": evaluation.curve}} if evaluation.curve.faces else {}
    for title, parts in ("view", evaluation.by_view), ("group", evaluation.by_group):
        if 1 < len(parts) <= _MOST_LINES:
            sets[f"ROC by {title}"] = {name: evaluation.curve_of(f) for name, f in parts.items()}
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        drawn = {title: _roc(curves, evaluation.threshold) for title, curves in sets.items()}
        drawn["Effect of the threshold"] = _by_threshold(evaluation.curve, evaluation.threshold)
        return {title: _svg(axes) for title, axes in drawn.items()}


def _roc(curves: Mapping[str, Curve], threshold: float) -> Axes:
    axes = _axes("false positives in the whole set", "recall")
    lines, most, lowest, highest = [], 1, 1.0, 0.0
    for curve in curves.values():
        most = max(len(curve.false), 1)
        counts = np.unique(np.geomspace(1, most + 1, _MOST_POINTS).round().astype(int) - 1)
        lines += axes.step(counts, [curve.recall_at(count) for count in counts], where="post")
        point = curve.false_positives(threshold), curve.recall(threshold)
        axes.plot(*point, "o", color=lines[-1].get_color(), clip_on=False)
        # With no false positive at all, one mistake can take a curve far below the rest of it.
        lowest = min(lowest, point[1], curve.recall_at(max(point[0] // 10, 1)))
        highest = max(highest, curve.recall_at(most))
    axes.set_xscale("symlog", linthresh=1, linscale=0.4)
    axes.xaxis.set_major_formatter(ScalarFormatter())
    room = max((highest - lowest) / 10, 0.002)
    axes.set(xlim=(0, most), ylim=(max(lowest - 3 * room, 0), highest + room / 4))
    if len(curves) > 1:
        axes.legend(lines, list(curves), fontsize="small")
    return axes


def _by_threshold(curve: Curve, threshold: float) -> Axes:
    axes = _axes("threshold", "count")
    thresholds = np.linspace(0, 1, _MOST_POINTS)
    false = [curve.false_positives(at) for at in thresholds]
    axes.plot(thresholds, false, color="C3", label="false positives")
    misses = [round(curve.faces * (1 - curve.recall(at))) for at in thresholds]
    if curve.faces:
        axes.plot(thresholds, misses, color="C1", label="misses")
    axes.axvline(threshold, color="grey", linestyle=":")
    # Both counts soar at the ends, where nobody sets a threshold.
    middle = slice(_MOST_POINTS // 20, -_MOST_POINTS // 20)
    highest = max(*false[middle], *misses[middle], curve.false_positives(threshold), 4)
    axes.set(xlim=(0, 1), ylim=(0, 1.1 * highest))
    axes.yaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.legend(fontsize="small")
    return axes


def _axes(across: str, up: str) -> Axes:
    axes = Figure((5, 3.4), layout="constrained").add_subplot(xlabel=across, ylabel=up)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    return axes


def _svg(axes: Axes) -> bytes:
    file = io.BytesIO()
    axes.figure.canvas.print_figure(file, format="svg", metadata={"Date": None})
    return file.getvalue()
