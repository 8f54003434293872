"""Who made the public data sets that facecue is trained on, and on what terms."""

import hashlib
from collections.abc import Iterable

from facecue_training.datasets import Dataset

_PICTURES_READ = 20
#: By each set's `fingerprint`.
_KNOWN = {
    "cda36c67d3f0897c": (
        "WIDER FACE (Yang, Luo, Loy, Tang 2016), parts of train and val; yaw model-labelled",
        "CC BY-NC-ND",
    ),
    "d4db8cb34a9fd4b0": (
        "FairFace (Kärkkäinen, Joo 2021); boxes and yaw model-labelled",
        "CC BY 4.0",
    ),
    "1f6878ceb2bbb779": (
        "Pointing'04 (Gourier, Hall, Crowley 2004), people 1-10; boxes model-labelled",
        "any use, with citation",
    ),
    "621e46ce690b90f7": (
        "probably MAFA (Ge et al. 2017) as revised by AIZOO; model-labelled",
        "none stated",
    ),
    "143ebda86138b99b": (
        "Houses (Ahmed, Moustafa 2016), Brown CS143 non-face scenes (Hays) and a Haar-training "
        "negative set; screened for faces by a model",
        "none stated",
    ),
    "40d0b6fe96e1d2d4": (
        "WIDER FACE (Yang, Luo, Loy, Tang 2016), whole pictures; keypoints by RetinaFace's authors "
        "(Deng et al. 2020)",
        "CC BY-NC-ND",
    ),
    "29615b4ad2e5c3a6": (
        "PASCAL VOC2007 (Everingham et al.), OSIE (Xu et al. 2014) and BSDS500 (Arbeláez et al. "
        "2011); model-labelled by CenterFace",
        "research use",
    ),
    "2ff1a4b683960726": (
        "SCUT-HEAD (Peng et al. 2018); model-labelled by CenterFace",
        "research use",
    ),
    "eb88b9a59f5d62fc": (
        "MTFL (Zhang, Luo, Loy, Tang 2014), without its LFW part; boxes model-labelled by "
        "CenterFace",
        "none stated",
    ),
    "24e2955c445e4fad": (
        "PASCAL VOC2007 without people, Caltech-101, the NIPS 2017 development pictures, cats and "
        "dogs, Sign Language Digits (Mavi) and Grocery Store (Klasson et al. 2019); in part "
        "screened for faces by a model",
        "mixed: research use, CC BY, Apache-2.0, MIT, none stated",
    ),
    "3b87d1f31ec49f10": ("MIT CBCL Face Database #1", "research use, with citation"),
}


def fingerprint(dataset: Dataset) -> str:
    """A short name for a set's content: its boxes and crops, and some of its pictures."""
    digest, samples = hashlib.sha256(), dataset.samples
    for sample in samples:
        digest.update(sample.boxes.tobytes() + sample.ignored.tobytes() + b";")
    for sample in samples[:: len(samples) // _PICTURES_READ + 1]:
        digest.update(sample.path.read_bytes())
    for crop in dataset.crops.faces + dataset.crops.non_faces if dataset.crops else ():
        digest.update(crop.tobytes())
    return digest.hexdigest()[:16]


def credits_for(datasets: Iterable[Dataset]) -> list[dict[str, str]]:
    """The `data` entries of a model trained on these sets."""
    entries = []
    for dataset in datasets:
        credit, terms = _KNOWN.get(fingerprint(dataset), ("not stated", "not stated"))
        entries.append({"name": dataset.name, "credit": credit, "terms": terms})
    return entries
