"""Run a detector over labelled pictures."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing

from facecue import Detector
from facecue_common.pictures import read_picture
from facecue_common.pyramid import Pyramid
from facecue_training.datasets import Sample
from facecue_training.scoring import Curve, Judged


def judge(detector: Detector, samples: Iterable[Sample]) -> Iterator[Judged]:
    """Each picture's detections at every score, whatever the detector's threshold."""
    pipeline, stats = detector.pipeline, detector.new_stats()
    with closing(pipeline.open()) as stream:
        for sample in samples:
            picture = Pyramid(read_picture(sample.path))
            stream.send(picture)
            found = pipeline.classify(picture, stream.receive(), stats)
            yield Judged.of(sample, pipeline.faces(picture, found, threshold=0))


def summary(name: str, curve: Curve, threshold: float, counts: Sequence[int] | None) -> str:
    """Recall at the threshold, and at each count of false positives."""
    counts = counts or sorted({curve.pictures // 100, curve.pictures // 10, curve.pictures})
    rows = [(f"at threshold {threshold:.3f}", threshold)]
    rows += [(f"at {count} false positives", curve.threshold_at(count)) for count in counts]
    lines = [f"{name}: {curve.pictures} pictures, {curve.faces} faces"]
    lines.append(f"{'':<30}{'recall':>8}{'false positives':>17}{'threshold':>11}")
    for label, at in rows:
        lines.append(
            f"  {label:<28}{curve.recall(at):>8.3f}{curve.false_positives(at):>17}{at:>11.3f}"
        )
    return "\n".join(lines)
