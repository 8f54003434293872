"""The attention methods by name."""

from importlib import import_module

from facecue_common.errors import SettingError
from facecue_common.frames import AttentionRequest
from facecue_common.options import Option, resolve_options
from facecue_server.attention.base import Attention, Resources
from facecue_server.attention.described import DescribedAttention
from facecue_server.attention.ignoring import IgnoringAttention
from facecue_server.attention.turned import TurnedAttention

#: Imported on first use, so that no run pays for a method that it does not use.
METHODS = {
    "learned": "learned.LearnedAttention",
    "itti": "itti.IttiAttention",
    "motion": "motion.MotionAttention",
    "exhaustive": "exhaustive.ExhaustiveAttention",
}
#: What stands in for a method when the frames are a video's.
_IN_VIDEO = {"learned": "gated.GatedAttention"}


def attention_class(method: str, video: bool = False) -> type[Attention]:
    if method not in METHODS:
        raise SettingError(f"unknown attention {method!r}; choose from {', '.join(METHODS)}")
    module, name = ((METHODS | _IN_VIDEO) if video else METHODS)[method].split(".")
    found: type[Attention] = getattr(import_module(f"{__package__}.{module}"), name)
    return found


def options_of(request: AttentionRequest) -> dict[str, Option]:
    """The options that such a request may set."""
    described = DescribedAttention.OPTIONS if request.look else {}
    turned = TurnedAttention.OPTIONS if request.rotated else {}
    return {**attention_class(request.method).OPTIONS, **described, **turned}


def open_attention(request: AttentionRequest, resources: Resources) -> Attention:
    resolve_options(request.options, options_of(request))
    method = attention_class(request.method, request.video)
    if request.rotated:
        attention: Attention = TurnedAttention(method, request, resources)
    else:
        attention = method(request, resources)
    if request.ignore:
        attention = IgnoringAttention(attention, request.ignore)
    if not request.look:
        return attention
    gated = request.video and request.method in _IN_VIDEO
    return DescribedAttention(attention, request, resources, gated)
