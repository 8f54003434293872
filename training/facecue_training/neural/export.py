"""Turn trained networks into 8-bit ONNX graphs."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import torch
from onnx import NodeProto, TensorProto, helper, numpy_helper
from torch import Tensor, nn

from facecue_common.arrays import Array
from facecue_training.neural.network import (
    INPUT_SCALE,
    INPUT_ZERO,
    WEIGHT_LIMIT,
    Block,
    Network,
    Residual,
    as_input,
)

#: The share of activations that a layer's 8-bit range is allowed to clip.
_CLIPPED = 2e-5
#: The value of one step in the attention's logits and in its offsets, and the level that means 0.
_LOGIT_STEP, _OFFSET_STEP, _OUTPUT_ZERO = 1 / 16, 1 / 128, 128
#: What a model must keep beside a graph that has a head, for `Part.levels`.
LEVELS = {"zero": _OUTPUT_ZERO, "steps": [_LOGIT_STEP, _OFFSET_STEP]}


class _Levels(NamedTuple):
    """An 8-bit tensor of the graph, whose values are (level - zero) * step."""

    name: str
    step: float
    zero: int


class _Convolution(NamedTuple):
    #: (outputs, inputs, height, width).
    kernel: Array
    bias: Array
    strides: tuple[int, int] = (1, 1)
    #: Above, left, below and right.
    padding: tuple[int, int, int, int] = (0, 0, 0, 0)


def with_head(network: Network, views: Array, group: int, outputs: int) -> bytes:
    """The whole network, whose every answer is a logit and `outputs - 1` offsets.

    `views` set each layer's 8-bit range. The graph's input must be a multiple of `group` wide.
    """
    graph = _Graph()
    features = graph.trunk(network, views, group)
    kernel, bias = network.head.weight.detach().numpy(), network.head.bias.detach().numpy()
    gains = np.where(np.arange(len(bias)) % outputs, _LOGIT_STEP / _OFFSET_STEP, 1)
    head = _Convolution((kernel * gains[:, None])[..., None, None], bias * gains)
    return graph.finish(graph.convolve(features, head, _LOGIT_STEP, _OUTPUT_ZERO), len(bias))


def without_head(network: Network, views: Array, group: int) -> tuple[bytes, float]:
    """The trunk alone, and the value of one step in its output."""
    graph = _Graph()
    features = graph.trunk(network, views, group)
    return graph.finish(features, network.head.in_features), features.step


def _folded(block: Block) -> _Convolution:
    norm, layer = block.norm, block.layer
    assert norm.running_mean is not None and norm.running_var is not None
    gains = norm.weight / (norm.running_var + norm.eps).sqrt()
    kernel, bias = (
        block.kernel() * gains[:, None, None, None],
        norm.bias - norm.running_mean * gains,
    )
    return _Convolution(kernel.numpy(), bias.numpy(), (layer.stride,) * 2, (layer.padding,) * 4)


def _range_of(maps: Tensor) -> tuple[float, int]:
    """A step and a zero. After a ReLU the zero is level 0, so that saturation does its work."""
    low, high = np.quantile(maps.numpy(), (_CLIPPED, 1 - _CLIPPED)).tolist()
    step = max(max(high, 0) - min(low, 0), 1e-6) / 255
    return step, round(-min(low, 0) / step)


def _grouped(first: _Convolution, group: int) -> _Convolution:
    """The same convolution on a picture whose every `group` pixels in a row count as one.

    ONNX Runtime's fast integer kernels need a multiple of four channels, and many of them.
    """
    outputs, inputs, height, width = first.kernel.shape
    stride, padding = first.strides[1], first.padding[1]
    columns, margin = group // stride, min(padding, 1)
    groups = margin + math.ceil((group - stride - padding + width) / group)
    kernel = np.zeros((columns, outputs, inputs, height, groups * group), np.float32)
    for column in range(columns):
        start = margin * group + column * stride - padding
        kernel[column, ..., start : start + width] = first.kernel
    kernel = kernel.reshape(columns * outputs, inputs, height, -1, group).transpose(0, 4, 1, 2, 3)
    return first._replace(
        kernel=kernel.reshape(columns * outputs, group * inputs, height, -1),
        bias=np.tile(first.bias, columns),
        strides=(first.strides[0], 1),
        padding=(padding, margin, padding, groups - margin - 1),
    )


class _Graph:
    """From (n, height, width, 3) pixels to channels-last levels.

    ONNX Runtime computes with channels last, and removes every transposition.
    """

    def __init__(self) -> None:
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    @torch.no_grad()
    def trunk(self, network: Network, views: Array, group: int) -> _Levels:
        first, *rest = network.eval().trunk
        assert isinstance(first, Block)
        maps = first(as_input(views).float())
        levels = self._regrouped(_Levels("pixels", INPUT_SCALE, INPUT_ZERO), 3 * group)
        levels = self.convolve(levels, _grouped(_folded(first), group), *_range_of(maps))
        levels = levels._replace(name=self._add("Transpose", levels.name, perm=[0, 2, 3, 1]))
        return self._modules(rest, self._regrouped(levels, first.layer.channels), maps)[0]

    def convolve(
        self, levels: _Levels, convolution: _Convolution, step: float, zero: int
    ) -> _Levels:
        kernel, bias, strides, padding = convolution
        kernel_steps = np.maximum(np.abs(kernel).max(axis=(1, 2, 3)), 1e-4) / WEIGHT_LIMIT
        name = self._add(
            "QLinearConv",
            *_operands(levels),
            np.round(kernel / kernel_steps[:, None, None, None]).astype(np.int8),
            kernel_steps.astype(np.float32),
            np.zeros(len(bias), np.int8),
            *_operands(_Levels("", step, zero))[1:],
            np.round(bias / (levels.step * kernel_steps)).astype(np.int32),
            kernel_shape=kernel.shape[2:],
            strides=strides,
            pads=padding,
        )
        return _Levels(name, step, zero)

    def finish(self, levels: _Levels, channels: int) -> bytes:
        last = self._add("Transpose", levels.name, perm=[0, 2, 3, 1])
        pixels = helper.make_tensor_value_info(
            "pixels", TensorProto.UINT8, ["n", "high", "wide", 3]
        )
        output = helper.make_tensor_value_info(
            last, TensorProto.UINT8, ["n", "rows", "columns", channels]
        )
        graph = helper.make_graph(self._nodes, "facecue", [pixels], [output], self._constants)
        sets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=sets, ir_version=8).SerializeToString()

    def _modules(
        self, modules: Iterable[nn.Module | None], levels: _Levels, maps: Tensor
    ) -> tuple[_Levels, Tensor]:
        for module in filter(None, modules):
            before, maps = maps, module(maps)
            if isinstance(module, Block):
                levels = self.convolve(levels, _folded(module), *_range_of(maps))
            elif isinstance(module, Residual):
                main, _ = self._modules([module.first, module.second], levels, before)
                skipped, _ = self._modules([module.shortcut], levels, before)
                total = _Levels("", *_range_of(maps))
                operands = *_operands(main), *_operands(skipped), *_operands(total)[1:]
                levels = total._replace(
                    name=self._add("QLinearAdd", *operands, domain="com.microsoft")
                )
            else:
                shape = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4}
                levels = levels._replace(name=self._add("MaxPool", levels.name, **shape))
        return levels, maps

    def _regrouped(self, levels: _Levels, channels: int) -> _Levels:
        """Cut channels-last rows into pixels of so many channels, and put the channels first."""
        name = self._add("Reshape", levels.name, np.array([0, 0, -1, channels]))
        return levels._replace(name=self._add("Transpose", name, perm=[0, 3, 1, 2]))

    def _add(self, operator: str, *inputs: str | Array, **attributes: Any) -> str:
        """Inputs are the names of earlier outputs, or constants."""
        output, names = f"{operator}{len(self._nodes)}", []
        for index, given in enumerate(inputs):
            names.append(given if isinstance(given, str) else f"{output}_{index}")
            if not isinstance(given, str):
                self._constants.append(numpy_helper.from_array(given, names[-1]))
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output


def _operands(levels: _Levels) -> tuple[str | Array, ...]:
    return levels.name, np.array(levels.step, np.float32), np.array(levels.zero, np.uint8)
