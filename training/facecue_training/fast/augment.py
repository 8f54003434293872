"""Render spots as a camera might have seen them."""

import cv2
import numpy as np

from facecue_common.arrays import Array
from facecue_training.fast.corpus import Corpus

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


def render(corpus: Corpus, spots: Array, matrices: Array, views: Array) -> None:
    """Draw each spot's picture over its view, leaving what lies outside the picture as it is."""
    for picture, matrix, view in zip(
        spots["picture"].tolist(), matrices.reshape(-1, 6).tolist(), views, strict=True
    ):
        corpus.pyramids[picture].warp(matrix, view, cv2.BORDER_TRANSPARENT)


def occlude(views: Array, places: Array, sizes: Array, rng: np.random.Generator) -> None:
    """Cover part of some faces with the corner of another view."""
    side = views.shape[1]
    for index in np.flatnonzero(rng.random(len(views)) < 0.12):
        extent = np.minimum(sizes[index] * rng.uniform(0.3, 0.8, 2), side / 3)
        corner = places[index] + sizes[index] * rng.uniform(-0.6, 0.6, 2) - extent / 2
        (x, y), (width, height) = np.clip(corner, 0, side - extent).astype(int), extent.astype(int)
        views[index, y : y + height, x : x + width] = views[
            rng.integers(len(views)), :height, :width
        ]


def degrade(views: Array, grey: Array, sizes: Array, rng: np.random.Generator) -> None:
    """Vary colour, exposure, focus and noise in place. `sizes` bounds the blur."""
    count, side = views.shape[:2]
    saturation = np.where(grey, 0, rng.uniform(0.5, 1.4, count))[:, None, None]
    mix = saturation * np.eye(3) + (1 - saturation) * _LUMA
    tint = np.where(grey, 0, rng.choice((0.04, 0.18), count, p=(0.8, 0.2)))[:, None]
    contrast = np.exp(rng.normal(0, 0.25, (count, 1)))
    exposure = np.where(rng.random((count, 1)) < 0.15, rng.uniform(0.22, 0.7, (count, 1)), 1)
    gains = contrast * exposure * np.exp(tint * rng.normal(size=(count, 3)))
    offsets = (110 * (1 - contrast) + rng.normal(0, 16, (count, 1))) * exposure
    colours = np.concatenate([mix * gains[..., None], offsets[:, None].repeat(3, 1)], axis=2)
    blurs = sizes * rng.uniform(0.015, 0.065, count) * (rng.random(count) < 0.14)
    gammas = np.where(rng.random(count) < 0.3, rng.integers(len(_GAMMA_TABLES), size=count), -1)
    noises = rng.uniform(0.05, 0.35, count) * exposure[:, 0] * (rng.random(count) < 0.2)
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
