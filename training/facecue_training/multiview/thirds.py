"""The report's three thirds of the data (4.1)."""

import enum
import random
from collections.abc import Iterable

from facecue_training.datasets import VALIDATION_SHARE, Crops, Dataset, Sample


class Third(enum.IntEnum):
    CLASSIFIERS = 0
    ENSEMBLE = 1
    TEST = 2

    def of(self, sets: Iterable[Dataset]) -> list[Dataset]:
        """This third of each set: of pictures by their names, and every third crop."""
        return [
            Dataset(
                one.name,
                [sample for sample in one.samples if _third_of(sample) is self],
                one.crops and Crops(one.crops.faces[self::3], one.crops.non_faces[self::3]),
            )
            for one in sets
        ]


def _third_of(sample: Sample) -> Third:
    """The validation part, which calibrates the score, lies in the ensemble's third."""
    if sample.held_out:
        return Third.ENSEMBLE
    place = random.Random(sample.path.name).uniform(0, 1 - VALIDATION_SHARE)
    return Third.CLASSIFIERS if place < 1 / 3 else Third.TEST if place < 2 / 3 else Third.ENSEMBLE
