"""What is looked at, and which sighting is kept."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from skimage import data as samples

from facecue import Detector, Face
from facecue.sinks.quality import quality
from facecue_server.attention.learned import LearnedAttention
from footage import scene
from support import ASTRONAUT_FACE


def test_attention_spends_nothing_on_an_ignored_television(monkeypatch):
    pixels, answers = [], LearnedAttention.answers

    def counting(self, pyramid, region, halo):
        pixels.append((region.right - region.left) * (region.bottom - region.top))
        return answers(self, pyramid, region, halo)

    def work(frames, **settings):
        pixels.clear()
        found = list(Detector(**settings).track(frames))
        return sum(pixels), found

    monkeypatch.setattr(LearnedAttention, "answers", counting)
    frames = [scene((170 + 4 * (n % 12), 30)) for n in range(30)]
    for frame in frames[10:20]:
        frame[:, 170:] = 255 - frame[:, 170:]
    ignore = [[(0.5, 0), (1, 0), (1, 1), (0.5, 1)]]
    (idle, _), (masked, found) = work([scene()] * 30, ignore=ignore), work(frames, ignore=ignore)
    assert masked == idle < work(frames)[0] / 3 and not any(found)
    beside = [scene((170 + 4 * (n % 12), 30), *[(70, 30)] * (n >= 5)) for n in range(10)]
    assert len(work(beside, ignore=ignore)[1][-1]) == 1


@pytest.mark.parametrize("flaw", ["covered", "blurred", "turned", "doubtful"])
def test_a_clear_frontal_face_is_the_better_crop(flaw):
    clear = cv2.cvtColor(samples.astronaut(), cv2.COLOR_RGB2BGR)
    face = Face(ASTRONAUT_FACE, 0.99, yaw=0)
    image, other = clear.copy(), face
    if flaw == "covered":
        # Stripes are sharper than any face.
        image[120:175, 175:215] = np.arange(40)[:, None] // 4 % 2 * 255
    elif flaw == "blurred":
        image = cv2.GaussianBlur(image, None, 2.5)
    else:
        other = replace(face, yaw=40) if flaw == "turned" else replace(face, score=0.9)
    assert quality(image, other) < 0.9 * quality(clear, face)
