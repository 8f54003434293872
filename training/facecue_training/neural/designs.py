"""The networks of each profile, and how long each is trained."""

from typing import NamedTuple

from facecue_common.options import Option


class Layer(NamedTuple):
    channels: int
    kernel: int = 3
    stride: int = 1
    padding: int = 1


class WindowDesign(NamedTuple):
    #: A window is `side` pixels across and spans `context` times the face's size.
    side: int
    context: float
    layers: tuple[Layer, ...]
    #: Whether the first three stages of an ImageNet ResNet-18 come before the layers.
    resnet: bool = False


class Design(NamedTuple):
    attention: tuple[Layer, ...]
    glance: WindowDesign
    look: WindowDesign
    #: How often the smallest faces are shown, beside 1 for those from 30 px.
    tiny_weight: float
    #: Settings of the parts, which give the lowest logits that pass them by default.
    floors: dict[str, dict[str, object]]
    #: What `facecue train --option` may change.
    options: dict[str, Option]


def _attention(first: int, middle: int, last: int) -> tuple[Layer, ...]:
    return (
        Layer(first, kernel=5, stride=5, padding=0),
        *(Layer(middle, stride=2), Layer(middle)),
        *(Layer(last, stride=2), Layer(last), Layer(last)),
    )


def _floors(attention: float, glance: float) -> dict[str, dict[str, object]]:
    return {"attention": {"stills": {"min_saliency": attention}}, "glance": {"min_glance": glance}}


def _options(attention: int, glance: int, look: int, false: float) -> dict[str, Option]:
    return {
        "attention_steps": Option(attention, 1),
        "glance_steps": Option(glance, 1),
        "look_steps": Option(look, 1),
        "false_per_megapixel": Option(false, 0),
    }


_GLANCE = WindowDesign(
    32,
    2.3,
    (
        Layer(16, kernel=4, stride=2),
        *(Layer(32, stride=2), Layer(32)),
        *(Layer(64, stride=2), Layer(64)),
        Layer(96, kernel=4, padding=0),
    ),
)
_SMALL_LOOK = WindowDesign(
    48,
    1.85,
    (
        Layer(32, kernel=4, stride=2),
        *(Layer(48, stride=2), Layer(48)),
        *(Layer(96, stride=2), Layer(96)),
        Layer(128, stride=2),
        Layer(128, padding=0),
    ),
)
_LARGE_LOOK = WindowDesign(64, 2.0, (Layer(128, kernel=4, padding=0),), resnet=True)

DESIGNS = {
    "fast": Design(
        _attention(16, 32, 64),
        _GLANCE,
        _SMALL_LOOK,
        0.15,
        _floors(-1.5, -1.9),
        _options(48_000, 16_000, 30_000, 0.14),
    ),
    "accurate": Design(
        _attention(32, 48, 96),
        _GLANCE,
        _LARGE_LOOK,
        0.4,
        _floors(-2, -1.9),
        _options(32_000, 13_000, 9_000, 0.11),
    ),
}
