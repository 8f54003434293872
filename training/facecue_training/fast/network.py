"""Plain convolution stacks, and how they are optimised."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from facecue_common.arrays import Array

#: A network sees (pixel - INPUT_ZERO) * INPUT_SCALE.
INPUT_ZERO = 128
INPUT_SCALE = 1 / 64


class Layer(NamedTuple):
    channels: int
    kernel: int = 3
    stride: int = 1
    padding: int = 1


class Block(nn.Module):
    """Convolution, batch normalisation and ReLU: one 8-bit operator once exported."""

    def __init__(self, inputs: int, layer: Layer) -> None:
        super().__init__()
        self.layer = layer
        # Held as a matrix, which is what Muon optimises.
        self.matrix = nn.Parameter(torch.empty(layer.channels, layer.kernel**2 * inputs))
        nn.init.kaiming_normal_(self.matrix)
        self.norm = nn.BatchNorm2d(layer.channels, momentum=0.02)

    def kernel(self) -> Tensor:
        channels, side = self.layer.channels, self.layer.kernel
        return self.matrix.view(channels, side, side, -1).permute(0, 3, 1, 2)

    def forward(self, maps: Tensor) -> Tensor:
        maps = torch.conv2d(maps, self.kernel(), None, self.layer.stride, self.layer.padding)
        return torch.relu_(self.norm(maps))


class Network(nn.Module):
    """Blocks and a linear head, from (n, height, width, 3) to (n, rows, columns, outputs)."""

    def __init__(self, layers: Sequence[Layer], outputs: int) -> None:
        super().__init__()
        inputs = [3, *(layer.channels for layer in layers)]
        self.blocks = [Block(n, layer) for n, layer in zip(inputs, layers, strict=False)]
        self.trunk = nn.Sequential(*self.blocks)
        self.head = nn.Linear(inputs[-1], outputs)

    def forward(self, pixels: Tensor) -> Tensor:
        with torch.autocast("cpu", torch.bfloat16):
            maps = self.trunk(as_input(pixels, torch.bfloat16))
        return self.head(maps.permute(0, 2, 3, 1).float())


def as_input(pixels: Tensor, dtype: torch.dtype) -> Tensor:
    return pixels.permute(0, 3, 1, 2).to(dtype).sub_(INPUT_ZERO).mul_(INPUT_SCALE)


class Learner:
    """A network with its optimisers, whose rate falls linearly to zero over `steps`."""

    RATE = 3e-3
    WARM_UP_STEPS = 200

    def __init__(self, network: Network, steps: int) -> None:
        self.network = network
        self._steps, self._done = steps, 0
        matrices = [block.matrix for block in network.blocks]
        rest = [p for name, p in network.named_parameters() if not name.endswith("matrix")]
        self._optimisers: tuple[torch.optim.Optimizer, ...] = (
            torch.optim.Muon(matrices, weight_decay=0.04, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(rest, weight_decay=0.005, fused=True),
        )

    def predict(self, views: Array) -> Tensor:
        return self.network(torch.from_numpy(views))

    def descend(self, loss: Tensor) -> float:
        """Take one step down `loss`, and return its value."""
        self._done += 1
        share = min(self._done / self.WARM_UP_STEPS, 1 - self._done / (self._steps + 1))
        self.network.zero_grad()
        torch.autograd.backward(loss)
        for optimiser in self._optimisers:
            optimiser.param_groups[0]["lr"] = self.RATE * share
            optimiser.step()
        return loss.item()
