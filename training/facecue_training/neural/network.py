"""Convolution stacks that export to plain 8-bit operators."""

from collections.abc import Sequence

import cv2
import torch
from torch import Tensor, nn

from facecue_common.arrays import Array
from facecue_training.neural.designs import Layer

#: A network sees (pixel - INPUT_ZERO) * INPUT_SCALE.
INPUT_ZERO = 128
INPUT_SCALE = 1 / 64
#: Weights take 7 bits: without VNNI, x86 adds pairs of products in 16 bits, which 8 would overflow.
WEIGHT_LIMIT = 63
#: The bits of each level as bfloat16: a look-up is several times as fast as PyTorch's conversion.
_INPUT_TABLE = ((torch.arange(256) - INPUT_ZERO) * INPUT_SCALE).bfloat16().view(torch.int16).numpy()


class Block(nn.Module):
    """Convolution, batch normalisation and, unless `linear`, ReLU: one operator once exported."""

    def __init__(self, inputs: int, layer: Layer, linear: bool = False) -> None:
        super().__init__()
        self.layer, self.linear = layer, linear
        # Held as a matrix, which is what Muon optimises.
        self.matrix = nn.Parameter(torch.empty(layer.channels, layer.kernel**2 * inputs))
        nn.init.kaiming_normal_(self.matrix)
        self.norm = nn.BatchNorm2d(layer.channels, momentum=0.02)

    def kernel(self) -> Tensor:
        channels, side = self.layer.channels, self.layer.kernel
        return self.matrix.view(channels, side, side, -1).permute(0, 3, 1, 2)

    @torch.no_grad()
    def settle(self) -> None:
        """Fix the weights at values that export exactly, so that the rest can adapt to those."""
        steps = self.matrix.abs().amax(dim=1, keepdim=True).clamp(min=1e-12) / WEIGHT_LIMIT
        self.matrix.copy_((self.matrix / steps).round() * steps).requires_grad_(False)

    def forward(self, maps: Tensor) -> Tensor:
        maps = torch.conv2d(maps, self.kernel(), None, self.layer.stride, self.layer.padding)
        maps = self.norm(maps)
        return maps if self.linear else torch.relu_(maps)


class Residual(nn.Module):
    """ResNet's basic block (He et al. 2016). It halves the maps where it adds channels."""

    def __init__(self, inputs: int, channels: int) -> None:
        super().__init__()
        stride = channels // inputs
        self.first = Block(inputs, Layer(channels, stride=stride))
        self.second = Block(channels, Layer(channels), linear=True)
        self.shortcut = Block(inputs, Layer(channels, 1, 2, 0), linear=True) if stride > 1 else None

    def forward(self, maps: Tensor) -> Tensor:
        skipped = self.shortcut(maps) if self.shortcut else maps
        return torch.relu_(self.second(self.first(maps)) + skipped)


class Network(nn.Module):
    """A trunk and a linear head, from (n, height, width, 3) to (n, rows, columns, outputs)."""

    def __init__(
        self, layers: Sequence[Layer], outputs: int, base: Sequence[nn.Module] = (), inputs: int = 3
    ) -> None:
        """`base` comes before the layers, and gives them `inputs` channels."""
        super().__init__()
        widths = [inputs, *(layer.channels for layer in layers)]
        self.trunk = nn.Sequential(*base, *map(Block, widths, layers))
        self.head = nn.Linear(widths[-1], outputs)

    def forward(self, views: Array) -> Tensor:
        with torch.autocast("cpu", torch.bfloat16):
            maps = self.trunk(as_input(views))
        return self.head(maps.permute(0, 2, 3, 1).float())


def settle(network: nn.Module) -> None:
    for module in network.modules():
        if isinstance(module, Block) and module.matrix.requires_grad:
            module.settle()


def as_input(views: Array) -> Tensor:
    """(n, 3, height, width) bfloat16 from (n, height, width, 3) uint8."""
    bits = cv2.LUT(views.reshape(len(views), -1), _INPUT_TABLE).reshape(views.shape)
    return torch.from_numpy(bits).view(torch.bfloat16).permute(0, 3, 1, 2)
