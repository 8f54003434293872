"""Simulated sites that give false alarms, for the tests and the benchmark of refitting."""

import cv2
import numpy as np

from facecue import Detector


def cartoon(rng):
    """A drawing in a 128 px square, and its mask."""
    drawing, mask = np.zeros((128, 128, 3), np.uint8), np.zeros((128, 128), np.uint8)

    def oval(x, y, across, down, colour, arc=(0, 360)):
        centre, axes = (int(x), int(y)), (int(across), int(down))
        cv2.ellipse(drawing, centre, axes, 0, *arc, np.asarray(colour, float), -1, cv2.LINE_AA)
        cv2.ellipse(mask, centre, axes, 0, *arc, 255, -1)

    skin = np.array([150, 180, 230]) * rng.uniform(0.6, 1.08) + rng.normal(0, 8, 3)
    hair, width, apart = rng.uniform(10, 70, 3), rng.uniform(28, 35), rng.uniform(12, 16)
    oval(64, 128, 54, 18, rng.uniform(0, 255, 3))
    oval(64, 54, width + 6, rng.uniform(42, 50), hair)
    oval(64, 102, 16, 16, skin * 0.7)
    oval(64, 64, width, rng.uniform(38, 44), skin)
    eye = rng.uniform(2.5, 4.5)
    for x in 64 - apart, 64 + apart:
        oval(x, 55, 10, 7, skin * 0.8)
        oval(x, 49, 9, 3, hair, (180, 360))
        oval(x, 56, 7, eye, (225, 225, 225))
        oval(x, 56, eye, eye, hair / 2)
    oval(64, 73, rng.uniform(5, 8), 4, skin * 0.65, (0, 180))
    oval(64, 85, rng.uniform(9, 15), rng.uniform(3, 7), (70, 60, 150), (0, 180))
    return cv2.GaussianBlur(drawing, None, rng.uniform(0.7, 1.6)), mask


def write_cartoons(folder, walls, count, seed):
    """Write pictures of the BGR `walls`, each with two cartoon faces, no two alike."""
    rng = np.random.default_rng(seed)
    folder.mkdir(parents=True)
    for number in range(count):
        picture = cv2.resize(walls[number % len(walls)], (320, 240), interpolation=cv2.INTER_AREA)
        for left in 80, 240:
            matrix = cv2.getRotationMatrix2D((64, 64), rng.normal(0, 7), rng.uniform(0.4, 1.1))
            matrix[:, 2] += (left - 64, rng.uniform(10, 100))
            drawing, mask = (cv2.warpAffine(part, matrix, (320, 240)) for part in cartoon(rng))
            picture[mask > 127] = drawing[mask > 127]
        noisy = picture * rng.uniform(0.7, 1.1) + rng.normal(0, 3, picture.shape)
        cv2.imwrite(str(folder / f"{number:03}.jpg"), noisy.clip(0, 255).astype(np.uint8))
    return folder


def most_misleading(scenes, count):
    """Those in which the shipped model is surest of a face."""
    detect = Detector(threshold=0).detect
    return sorted(scenes, key=lambda s: -max((face.score for face in detect(s)), default=0))[:count]


def write_views(folder, scenes, count, seed):
    """Write what cameras might see of the BGR `scenes` as they sway and the light changes."""
    rng = np.random.default_rng(seed)
    folder.mkdir(parents=True)
    for number in range(count):
        scene = scenes[number % len(scenes)]
        size = np.array(scene.shape[1::-1])
        matrix = cv2.getRotationMatrix2D(size / 2, rng.normal(0, 2), rng.uniform(0.85, 1.2))
        matrix[:, 2] += rng.uniform(-12, 12, 2)
        view = cv2.warpAffine(scene, matrix, size, borderMode=cv2.BORDER_REPLICATE)
        lit = (
            (view / 255) ** rng.uniform(0.8, 1.25) * rng.uniform(190, 270) * rng.normal(1, 0.04, 3)
        )
        noisy = lit + rng.normal(0, 3, view.shape)
        cv2.imwrite(str(folder / f"{number:03}.jpg"), noisy.clip(0, 255).astype(np.uint8))
    return folder
