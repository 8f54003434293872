"""What the parts of `thesis.py` share: runs over MIT+CMU, and charts."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from facecue import Detector
from facecue.stats import Stats
from facecue_common.arrays import Image
from facecue_common.media.pictures import read_picture
from facecue_common.model_files import Model
from facecue_training.datasets import Sample, read_dataset
from facecue_training.evaluation import Evaluation
from facecue_training.scoring import Curve, Judged
from pages import DATA, DOCS

PAGE, CMU, FALSE_POSITIVES = "thesis.md", DATA / "test" / "mit-cmu", 28


@cache
def cmu() -> list[Sample]:
    return read_dataset(CMU).samples


@dataclass(frozen=True)
class Run:
    evaluation: Evaluation
    stats: Stats
    #: Processor time, not counting decoding.
    seconds: float

    @property
    def curve(self) -> Curve:
        return self.evaluation.curve

    @property
    def threshold(self) -> float:
        return self.evaluation.threshold

    @property
    def recall(self) -> float:
        return self.curve.recall_at(FALSE_POSITIVES)

    @property
    def shares(self) -> str:
        """Of the windows: those that the FLD settles, and those that the SVM does."""
        second = self.stats.second_stage_windows / self.stats.windows
        return f"{1 - second:.0%} / {second:.0%}"


def run(
    attention: str,
    model: Model | None = None,
    options: Mapping[str, float] | None = None,
    beside: Callable[[Image], None] | None = None,
) -> Run:
    """Search the set on one thread; `beside` takes a turn after each picture."""
    settings = {"profile": "thesis", "attention": attention, "model": model, "options": options}
    with Detector(**settings) as usual:
        # Compiling is not part of the time.
        usual.detect(read_picture(cmu()[0].path)[:64, :64])
    judged, seconds = [], 0.0
    with Detector(**settings, threshold=0, threads=1) as detector:
        for sample in cmu():
            image = read_picture(sample.path)
            start = time.process_time()
            faces = detector.detect(image)
            seconds += time.process_time() - start
            judged.append(Judged.of(sample, faces))
            if beside:
                beside(image)
    return Run(Evaluation("mit-cmu", judged, usual.pipeline.threshold), detector.stats, seconds)


@contextmanager
def chart(name: str, across: str, up: str) -> Iterator[Axes]:
    """Axes that are saved, with a legend, as docs/figures/NAME.svg."""
    figure = Figure((5.6, 3.6), layout="constrained")
    axes = figure.add_subplot(xlabel=across, ylabel=up)
    yield axes
    axes.grid(alpha=0.25)
    axes.legend(fontsize="small")
    (DOCS / "figures").mkdir(exist_ok=True)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": name}):
        figure.savefig(DOCS / "figures" / f"{name}.svg", metadata={"Date": None})
