"""Turn trained networks into 8-bit ONNX graphs."""

from typing import Any, NamedTuple

import numpy as np
import torch
from onnx import NodeProto, TensorProto, helper, numpy_helper

from facecue_common.arrays import Array
from facecue_common.model_files import Part
from facecue_server.attention.anchors import OUTPUTS, WIDTH_MULTIPLE
from facecue_training.fast.attention_lesson import AttentionLesson
from facecue_training.fast.corpus import Corpus
from facecue_training.fast.features_lesson import CONTEXT, SIDE, FeaturesLesson
from facecue_training.fast.network import INPUT_SCALE, INPUT_ZERO, Network, as_input

#: Weights take 7 bits: without VNNI, x86 adds pairs of products in 16 bits, which 8 would overflow.
_WEIGHT_LIMIT = 63
#: The share of activations that a layer's 8-bit range is allowed to clip.
_CLIPPED = 2e-5
#: The value of one step in the attention's logits and in its offsets, and the level that means 0.
_LOGIT_STEP, _OFFSET_STEP, _OUTPUT_ZERO = 1 / 16, 1 / 128, 128


class _Convolution(NamedTuple):
    #: (outputs, inputs, height, width).
    kernel: Array
    bias: Array
    strides: tuple[int, int]
    padding: tuple[int, int]
    output_step: float
    output_zero: int


def export(attention: Network, filters: Network, corpus: Corpus, seed: int) -> dict[str, Part]:
    """Both networks as parts of a model. Views of the corpus set each layer's 8-bit range."""
    rng = np.random.default_rng(seed)
    spots, batches = corpus.draw_anywhere(1000, rng), range(8)
    scenes, windows = AttentionLesson(corpus, 0, rng), FeaturesLesson(corpus, 0, rng)
    return {
        "attention": _attention(attention, np.vstack([scenes.batch(spots)[-1] for _ in batches])),
        "filters": _filters(filters, np.vstack([windows.batch(spots, spots)[-1] for _ in batches])),
    }


def _attention(network: Network, views: Array) -> Part:
    kernel, bias = network.head.weight.detach().numpy(), network.head.bias.detach().numpy()
    gains = np.where(np.arange(len(bias)) % OUTPUTS, _LOGIT_STEP / _OFFSET_STEP, 1)
    kernel = (kernel * gains[:, None])[..., None, None]
    head = _Convolution(kernel, bias * gains, (1, 1), (0, 0), _LOGIT_STEP, _OUTPUT_ZERO)
    settings = {"zero": _OUTPUT_ZERO, "steps": [_LOGIT_STEP, _OFFSET_STEP]}
    return Part(settings, graph=_graph([*_folded(network, views), head], WIDTH_MULTIPLE))


def _filters(network: Network, views: Array) -> Part:
    """The trunk alone: the stages that scikit-learn fits take the place of the head."""
    settings = {"side": SIDE, "context": CONTEXT}
    return Part(settings, graph=_graph(_folded(network, views), 4))


@torch.no_grad()
def _folded(network: Network, views: Array) -> list[_Convolution]:
    network.eval()
    maps, convolutions = as_input(torch.from_numpy(views), torch.float32), []
    for block in network.blocks:
        maps, norm = block(maps), block.norm
        assert norm.running_mean is not None and norm.running_var is not None
        gains = norm.weight / (norm.running_var + norm.eps).sqrt()
        kernel, bias = (
            block.kernel() * gains[:, None, None, None],
            norm.bias - norm.running_mean * gains,
        )
        step = max(float(np.quantile(maps.numpy(), 1 - _CLIPPED)), 1e-6) / 255
        # With zero at level 0, saturation is the ReLU.
        strides, padding = (block.layer.stride,) * 2, (block.layer.padding,) * 2
        convolutions.append(_Convolution(kernel.numpy(), bias.numpy(), strides, padding, step, 0))
    return convolutions


def _grouped(first: _Convolution, group: int) -> _Convolution:
    """The same convolution on a picture whose every `group` pixels in a row count as one.

    ONNX Runtime's fast integer kernels need a multiple of four channels, and many of them.
    """
    outputs, inputs, height, width = first.kernel.shape
    stride, padding = first.strides[1], first.padding[1]
    columns, margin = group // stride, min(padding, 1)
    kernel = np.zeros((columns, outputs, inputs, height, (1 + 2 * margin) * group), np.float32)
    for column in range(columns):
        start = margin * group + column * stride - padding
        kernel[column, ..., start : start + width] = first.kernel
    kernel = kernel.reshape(columns * outputs, inputs, height, -1, group).transpose(0, 4, 1, 2, 3)
    return first._replace(
        kernel=kernel.reshape(columns * outputs, group * inputs, height, -1),
        bias=np.tile(first.bias, columns),
        strides=(first.strides[0], 1),
        padding=(first.padding[0], margin),
    )


class _Chain:
    """Operators that each take the output of the one before."""

    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self.last = "pixels"
        self._step, self._zero = INPUT_SCALE, INPUT_ZERO

    def add(self, operator: str, *constants: Array, **attributes: Any) -> None:
        output = f"{operator}{len(self.nodes)}"
        names = [f"{output}_{index}" for index in range(len(constants))]
        self.constants += map(numpy_helper.from_array, constants, names)
        self.nodes.append(helper.make_node(operator, [self.last, *names], [output], **attributes))
        self.last = output

    def convolve(self, convolutions: list[_Convolution]) -> None:
        # ONNX Runtime computes with channels last, and removes both transpositions.
        self.add("Transpose", perm=[0, 3, 1, 2])
        for kernel, bias, strides, padding, step, zero in convolutions:
            kernel_steps = np.maximum(np.abs(kernel).max(axis=(1, 2, 3)), 1e-4) / _WEIGHT_LIMIT
            self.add(
                "QLinearConv",
                np.array(self._step, np.float32),
                np.array(self._zero, np.uint8),
                np.round(kernel / kernel_steps[:, None, None, None]).astype(np.int8),
                kernel_steps.astype(np.float32),
                np.zeros(len(bias), np.int8),
                np.array(step, np.float32),
                np.array(zero, np.uint8),
                np.round(bias / (self._step * kernel_steps)).astype(np.int32),
                kernel_shape=kernel.shape[2:],
                strides=strides,
                pads=padding * 2,
            )
            self._step, self._zero = step, zero
        self.add("Transpose", perm=[0, 2, 3, 1])


def _graph(convolutions: list[_Convolution], group: int) -> bytes:
    """From (n, height, width, 3) pixels, a multiple of `group` wide, to channels-last levels."""
    first, *rest = convolutions
    chain = _Chain()
    chain.add("Reshape", np.array([0, 0, -1, 3 * group]))
    chain.convolve([_grouped(first, group)])
    chain.add("Reshape", np.array([0, 0, -1, len(first.bias)]))
    chain.convolve(rest)
    shapes: dict[str, list[str | int]] = {
        "pixels": ["n", "height", "width", 3],
        chain.last: ["n", "rows", "columns", len(rest[-1].bias)],
    }
    pixels, levels = (
        helper.make_tensor_value_info(n, TensorProto.UINT8, s) for n, s in shapes.items()
    )
    graph = helper.make_graph(chain.nodes, "facecue", [pixels], [levels], chain.constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    return model.SerializeToString()
