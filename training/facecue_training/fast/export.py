"""Turn trained networks into 8-bit ONNX graphs."""

from typing import NamedTuple

import numpy as np
import torch
from onnx import TensorProto, helper, numpy_helper

from facecue_common.arrays import Array
from facecue_common.model_files import Part
from facecue_server.attention.anchors import OUTPUTS
from facecue_training.fast import features_lesson
from facecue_training.fast.network import INPUT_SCALE, INPUT_ZERO, Layer, Network, as_input

#: Weights take 7 bits: without VNNI, x86 adds pairs of products in 16 bits, which 8 would overflow.
_WEIGHT_LIMIT = 63
#: The share of activations that a layer's 8-bit range is allowed to clip.
_CLIPPED = 2e-5
#: The value of one step in the attention's logits and in its offsets, and the level that means 0.
_LOGIT_STEP, _OFFSET_STEP, _OUTPUT_ZERO = 1 / 16, 1 / 128, 128


class _Convolution(NamedTuple):
    layer: Layer
    kernel: Array
    bias: Array
    output_step: float
    output_zero: int


def export_attention(network: Network, views: Array) -> Part:
    """`views` are typical inputs, which set each layer's range."""
    kernel, bias = network.head.weight.detach().numpy(), network.head.bias.detach().numpy()
    gains = np.where(np.arange(len(bias)) % OUTPUTS, _LOGIT_STEP / _OFFSET_STEP, 1)
    kernel = (kernel * gains[:, None])[..., None, None]
    head = _Convolution(Layer(len(bias), 1, 1, 0), kernel, bias * gains, _LOGIT_STEP, _OUTPUT_ZERO)
    settings = {"zero": _OUTPUT_ZERO, "steps": [_LOGIT_STEP, _OFFSET_STEP]}
    return Part(settings, graph=_graph([*_folded(network, views), head]))


def export_filters(network: Network, views: Array) -> Part:
    """The trunk alone: the stages that scikit-learn fits take the place of the head."""
    settings = {"side": features_lesson.SIDE, "context": features_lesson.CONTEXT}
    return Part(settings, graph=_graph(_folded(network, views)))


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
        convolutions.append(_Convolution(block.layer, kernel.numpy(), bias.numpy(), step, 0))
    return convolutions


def _graph(convolutions: list[_Convolution]) -> bytes:
    # ONNX Runtime computes with channels last, and removes both transpositions.
    nodes = [helper.make_node("Transpose", ["pixels"], ["maps0"], perm=[0, 3, 1, 2])]
    constants = []
    step, zero = INPUT_SCALE, INPUT_ZERO
    for index, (layer, kernel, bias, output_step, output_zero) in enumerate(convolutions):
        kernel_steps = np.maximum(np.abs(kernel).max(axis=(1, 2, 3)), 1e-4) / _WEIGHT_LIMIT
        inputs = {
            "step": np.array(step, np.float32),
            "zero": np.array(zero, np.uint8),
            "kernel": np.round(kernel / kernel_steps[:, None, None, None]).astype(np.int8),
            "kernel_steps": kernel_steps.astype(np.float32),
            "kernel_zeros": np.zeros(len(bias), np.int8),
            "output_step": np.array(output_step, np.float32),
            "output_zero": np.array(output_zero, np.uint8),
            "bias": np.round(bias / (step * kernel_steps)).astype(np.int32),
        }
        constants += [numpy_helper.from_array(v, f"{name}{index}") for name, v in inputs.items()]
        nodes.append(
            helper.make_node(
                "QLinearConv",
                [f"{name}{index}" for name in ("maps", *inputs)],
                [f"maps{index + 1}"],
                kernel_shape=[layer.kernel] * 2,
                strides=[layer.stride] * 2,
                pads=[layer.padding] * 4,
            )
        )
        step, zero = output_step, output_zero
    nodes.append(
        helper.make_node("Transpose", [nodes[-1].output[0]], ["output"], perm=[0, 2, 3, 1])
    )
    channels = convolutions[-1].layer.channels
    graph = helper.make_graph(
        nodes,
        "facecue",
        [helper.make_tensor_value_info("pixels", TensorProto.UINT8, ["n", "height", "width", 3])],
        [
            helper.make_tensor_value_info(
                "output", TensorProto.UINT8, ["n", "rows", "columns", channels]
            )
        ],
        constants,
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    serialised: bytes = model.SerializeToString()
    return serialised
