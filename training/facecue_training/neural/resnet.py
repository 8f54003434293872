"""The first three stages of ResNet-18 (He et al. 2016), and their ImageNet weights."""

from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from facecue_common.errors import InputError
from facecue_training.neural.designs import Layer
from facecue_training.neural.network import Block, Residual, settle

CHANNELS = 256
_WIDTHS = (64, 64, 64, 128, 128, CHANNELS, CHANNELS)


def resnet(weights: Path | None) -> list[nn.Module]:
    """Modules that shrink a picture 16 times, from a file with torchvision's names or at random."""
    stem, residuals = Block(3, Layer(64, 7, 2, 3)), list(map(Residual, _WIDTHS, _WIDTHS[1:]))
    blocks: dict[tuple[str, str], Block | None] = {("conv1", "bn1"): stem}
    for index, residual in enumerate(residuals):
        at = f"layer{index // 2 + 1}.{index % 2}"
        blocks[f"{at}.conv1", f"{at}.bn1"] = residual.first
        blocks[f"{at}.conv2", f"{at}.bn2"] = residual.second
        blocks[f"{at}.downsample.0", f"{at}.downsample.1"] = residual.shortcut
    if weights:
        try:
            tensors = load_file(weights)
            # ImageNet's networks read RGB.
            tensors["conv1.weight"] = tensors["conv1.weight"].flip(1)
            for names, block in blocks.items():
                if block:
                    _copy(tensors, *names, block)
        except (OSError, SafetensorError, KeyError, RuntimeError) as error:
            raise InputError(f"{weights} holds no ResNet-18 as safetensors: {error}") from error
        # Its first stage knows edges and textures well enough, and takes a third of the time.
        for module in (stem, *residuals[:2]):
            settle(module)
            module.requires_grad_(False)
    return [stem, nn.MaxPool2d(3, 2, 1), *residuals]


@torch.no_grad()
def _copy(tensors: dict[str, Tensor], convolution: str, norm: str, block: Block) -> None:
    matrix = tensors[f"{convolution}.weight"].permute(0, 2, 3, 1).flatten(1)
    # Normalisation undoes any scale, and at this one every layer learns at the same pace.
    block.matrix.copy_(matrix * block.matrix.norm() / matrix.norm())
    block.norm.weight.copy_(tensors[f"{norm}.weight"])
    block.norm.bias.copy_(tensors[f"{norm}.bias"])
