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


def _floors(stills: float, video: float, glance: float) -> dict[str, dict[str, object]]:
    attention: dict[str, object] = {
        "stills": {"min_saliency": stills, "overlap": 0.55},
        "video": {"min_saliency": video},
    }
    return {"attention": attention, "glance": {"min_glance": glance}}


def _options(attention: int, glance: int, look: int, false: float) -> dict[str, Option]:
    return {
        "attention_steps": Option(attention, 1),
        "glance_steps": Option(glance, 1),
        "look_steps": Option(look, 1),
        "false_per_megapixel": Option(false, 0),
    }


def _window(side: int, context: float, first: int, middle: int, last: int) -> WindowDesign:
    layers = (
        Layer(first, stride=2),
        *(Layer(middle, stride=2), Layer(middle)),
        *(Layer(last, stride=2), Layer(last)),
        *(Layer(128, stride=2), Layer(128, padding=0)),
    )
    return WindowDesign(side, context, layers)


# The glance sees the head and shoulders, and the look is tighter, since landmarks need detail. The
# ResNet's is less so: it must also tell faces that are known only by what surrounds them.
DESIGNS = {
    "fast": Design(
        _attention(16, 32, 64),
        _window(40, 2.2, 24, 48, 80),
        _window(48, 1.5, 32, 48, 96),
        0.2,
        _floors(-1.5, -1.05, -3.2),
        _options(64_000, 30_000, 34_000, 0.14),
    ),
    "accurate": Design(
        _attention(32, 48, 96),
        _window(48, 2.4, 32, 64, 96),
        WindowDesign(64, 1.9, (Layer(128, kernel=4, padding=0),), resnet=True),
        0.7,
        _floors(-2, -1.05, -2.5),
        _options(64_000, 34_000, 20_000, 0.11),
    ),
}
