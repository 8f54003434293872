"""Who made the public data sets that facecue is trained on, and on what terms."""

from collections.abc import Iterable

#: By the name of the set's folder or file.
_KNOWN = {
    "wider": (
        "WIDER FACE (Yang, Luo, Loy, Tang 2016), parts of train and val; yaw model-labelled",
        "CC BY-NC-ND",
    ),
    "fairface": ("FairFace (Kärkkäinen, Joo 2021); boxes and yaw model-labelled", "CC BY 4.0"),
    "pointing04": (
        "Pointing'04 (Gourier, Hall, Crowley 2004), people 1-10; boxes model-labelled",
        "any use, with citation",
    ),
    "masked": ("probably MAFA (Ge et al. 2017) as revised by AIZOO; model-labelled", "none stated"),
    "backgrounds": (
        "Houses (Ahmed, Moustafa 2016), Brown CS143 non-face scenes (Hays) and a Haar-training "
        "negative set; screened for faces by a model",
        "none stated",
    ),
    "cbcl": ("MIT CBCL Face Database #1", "research use, with citation"),
}


def credits_for(names: Iterable[str]) -> list[dict[str, str]]:
    """The `data` entries of a model trained on these sets."""
    entries = []
    for name in names:
        credit, terms = _KNOWN.get(name, ("not stated", "not stated"))
        entries.append({"name": name, "credit": credit, "terms": terms})
    return entries
