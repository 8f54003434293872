"""Render spots as a camera might have seen them."""

from collections.abc import Sequence

import cv2
import numpy as np

from facecue_common.arrays import Array
from facecue_common.pyramid import Pyramid

#: Users pass RGB for BGR without noticing, so this share of all views is shown that way.
SWAPPED_SHARE = 0.25
_LUMA = np.array([0.114, 0.587, 0.299])
_GAMMA_TABLES = (255 * np.linspace(0, 1, 256) ** np.geomspace(0.5, 2, 16)[:, None]).astype(np.uint8)
_NOISE_SIDE = 256
_NOISE = np.random.default_rng(0).normal(128, 32, (_NOISE_SIDE, _NOISE_SIDE, 1)).clip(0, 255)
_NOISE = _NOISE.astype(np.uint8).repeat(3, axis=2)


def view_matrices(spots: Array, sizes: Array, places: Array, rng: np.random.Generator) -> Array:
    """(n, 2, 3) maps from views to pictures that show each spot `sizes` large at `places`."""
    cos, sin = np.cos(spots["roll"]), np.sin(spots["roll"])
    stretch = np.exp(rng.normal(0, 0.05, len(spots)))
    axes = np.stack([spots["mirror"] * stretch, 1 / stretch], 1) * (spots["size"] / sizes)[:, None]
    linear = np.stack([cos, -sin, sin, cos], 1).reshape(-1, 2, 2) * axes[:, None]
    offsets = spots["centre"][..., None] - linear @ places[..., None]
    return np.concatenate([linear, offsets], axis=2)


def render(pyramids: Sequence[Pyramid], matrices: Array, views: Array, over: int = 0) -> None:
    """Draw a picture in each view: the first `over` on what is there, the rest on black."""
    for index, matrix in enumerate(matrices.reshape(-1, 6).tolist()):
        border = cv2.BORDER_TRANSPARENT if index < over else cv2.BORDER_CONSTANT
        pyramids[index].warp(matrix, views[index], border)


def occlude(
    views: Array, places: Array, sizes: Array, covers: Array, rng: np.random.Generator
) -> None:
    """Hide up to half of some faces behind an ellipse cut from one of the `covers`."""
    side = views.shape[1]
    for index in np.flatnonzero(rng.random(len(views)) < 0.13):
        axes, angle = sizes[index] * rng.uniform(0.25, 1, 2) ** 2, rng.uniform(0, 2 * np.pi)
        distance = max(axes[0] + sizes[index] * rng.uniform(-0.12, 0.3), 0)
        centre = places[index] + distance * np.array([np.cos(angle), np.sin(angle)])
        mask = np.zeros((side, side), np.uint8)
        cv2.ellipse(
            mask, (centre.tolist(), (2 * axes + 3).tolist(), np.degrees(angle)), 1, cv2.FILLED
        )
        # Shifted, so that a face in the middle of the cover does not replace the one behind it.
        shift = (centre - side / 2 + rng.normal(0, 3, 2)).astype(int)
        cv2.copyTo(
            np.roll(covers[rng.integers(len(covers))], shift[::-1], (0, 1)), mask, views[index]
        )


def sketch(view: Array, size: float, rng: np.random.Generator) -> None:
    """Redraw a view as dark lines on paper."""
    grey = cv2.cvtColor(view, cv2.COLOR_BGR2GRAY).astype(np.float32)
    width = size * rng.uniform(0.012, 0.035)
    ink = cv2.GaussianBlur(grey, (0, 0), 2.5 * width) - cv2.GaussianBlur(grey, (0, 0), width)
    ink = ink / (ink.std() + 1) - rng.uniform(0, 0.9)
    view[:] = (rng.uniform(150, 250) * (1 - (ink * rng.uniform(0.3, 1.2)).clip(0, 0.9)))[..., None]


def degrade(
    views: Array, spots: Array, sizes: Array, swapped_share: float, rng: np.random.Generator
) -> None:
    """Vary colour, exposure, focus and noise in place. `sizes` bounds the blur."""
    count, side = views.shape[:2]
    grey = spots["grey"]
    # A small face has too little detail to be drawn.
    drawn = grey & (spots["size"] > 38) & (rng.random(count) < 0.2)
    for index in np.flatnonzero(drawn):
        sketch(views[index], sizes[index], rng)
    saturation = np.where(grey, 0, rng.uniform(0.5, 1.4, count))[:, None, None]
    mix = saturation * np.eye(3) + (1 - saturation) * _LUMA
    tint = np.where(grey, 0, rng.choice((0.04, 0.18), count, p=(0.8, 0.2)))[:, None]
    contrast = np.exp(rng.normal(0, 0.25, (count, 1)))
    exposure = np.where(rng.random((count, 1)) < 0.15, rng.uniform(0.22, 0.7, (count, 1)), 1)
    gains = contrast * exposure * np.exp(tint * rng.normal(size=(count, 3)))
    offsets = (110 * (1 - contrast) + rng.normal(0, 16, (count, 1))) * exposure
    # Haze, in place of darkness.
    offsets += (1 - exposure) * rng.uniform(0, 200, (count, 1)) * (rng.random((count, 1)) < 0.3)
    colours = np.concatenate([mix * gains[..., None], offsets[:, None].repeat(3, 1)], axis=2)
    swapped = rng.random(count) < swapped_share
    colours[swapped] = colours[swapped, ::-1]
    blurs = sizes * rng.uniform(0.015, 0.09, count) * (rng.random(count) < 0.16) * ~drawn
    gammas = np.where(rng.random(count) < 0.3, rng.integers(len(_GAMMA_TABLES), size=count), -1)
    noises = rng.uniform(0.2, 0.75, count) ** 2 * exposure[:, 0] * (rng.random(count) < 0.2)
    corners = rng.integers(_NOISE_SIDE - side, size=(count, 2)).tolist()
    for view, colour, blur, gamma, noise, (x, y) in zip(
        views, colours, blurs.tolist(), gammas.tolist(), noises.tolist(), corners, strict=True
    ):
        if blur:
            cv2.GaussianBlur(view, (0, 0), blur, view)
        if gamma >= 0:
            cv2.LUT(view, _GAMMA_TABLES[gamma], view)
        cv2.transform(view, colour, view)
        if noise:
            cv2.addWeighted(view, 1, _NOISE[y : y + side, x : x + side], noise, -128 * noise, view)


def cut_off(views: Array, rng: np.random.Generator) -> None:
    """Black out the sides of some views, as a picture's edge does, up to the middle of the face."""
    for index in np.flatnonzero(rng.random(len(views)) < 0.14):
        sides = rng.choice((1, 1, 1, 2, 4))
        deepest = int(views.shape[1] * 0.46 / sides**0.5)
        for turns in rng.permutation(4)[:sides]:
            np.rot90(views[index], turns)[: rng.integers(3, deepest)] = 0
