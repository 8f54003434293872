import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facecue_common.frames import AttentionRequest, Frame
from facecue_common.model_files import SHIPPED, load_model
from facecue_common.pyramid import Pyramid
from facecue_common.targets import NO_TARGETS, Targets
from facecue_server.attention.base import Resources
from facecue_server.attention.changes import Changes, comparisons
from facecue_server.attention.gated import GatedAttention

RESOURCES = Resources((load_model(SHIPPED / "fast").parts["attention"],), 1)


class Gate(GatedAttention):
    """Counts the pixels that the network answers for."""

    def __init__(self, min_face=20):
        super().__init__(AttentionRequest("learned", min_face=min_face, video=True), RESOURCES)
        self.pixels = 0

    def answers(self, pyramid, region, halo):
        self.pixels += (region.right - region.left) * (region.bottom - region.top)
        return super().answers(pyramid, region, halo)

    def show(self, image, key=False, feedback=NO_TARGETS):
        frame = Frame(0, *image.shape[1::-1], Pyramid(image), key, feedback)
        return Targets.join(list(self.attend(frame)))


def compared(image):
    return next(comparisons(Pyramid(image), [0]))


def fed_back(box):
    return Targets.at(box[None, :2] + box[2:] / 2, 0, np.sqrt(box[2] * box[3]))


def points_at(targets, box):
    return bool((np.abs(targets.centres - box[:2] - box[2:] / 2).max(axis=1) < box[2] / 4).any())


@pytest.mark.parametrize("size", [(400, 300), (960, 540)])
def test_noise_and_compression_cause_no_looks(stage, size):
    rng, still = np.random.default_rng(0), cv2.resize(stage.frame((100, 80, 0.8)), size)
    clean, noisy = Gate(), Gate()
    for _ in range(30):
        grainy = (still + rng.normal(0, 8, still.shape)).clip(0, 255).astype(np.uint8)
        coded = cv2.imencode(".jpg", grainy, [cv2.IMWRITE_JPEG_QUALITY, 50])[1]
        clean.show(still)
        noisy.show(cv2.imdecode(coded, cv2.IMREAD_COLOR))
    assert noisy.pixels == clean.pixels < 2 * size[0] * size[1]


def test_feedback_decides_which_targets_are_repeated(stage):
    image, box = stage.frame((100, 80, 0.8)), stage.box(100, 80, 0.8)
    told, untold = Gate(), Gate()
    for now in range(12):
        assert points_at(told.show(image, feedback=fed_back(box) if now >= 4 else NO_TARGETS), box)
        assert points_at(untold.show(image), box) == (now < 4)


def test_a_face_that_shakes_has_one_target(stage):
    gate, box = Gate(), stage.box(100, 60, 1)
    for now in range(24):
        feedback = fed_back(box) if now >= 4 else NO_TARGETS
        targets = gate.show(stage.frame((100 + 6 * (now % 2), 60, 1)), feedback=feedback)
        on_face = np.abs(targets.centres - box[:2] - box[2:] / 2).max(axis=1) < box[2] / 4
        assert on_face.sum() == 1 or now < 4


def test_the_sweep_finds_a_face_that_nothing_else_points_at(stage):
    gate, image = Gate(), stage.frame((250, 190, 0.5))
    pointed = [points_at(gate.show(image), stage.box(250, 190, 0.5)) for _ in range(70)]
    assert not pointed[5]
    assert any(pointed[6:])


def test_a_key_frame_makes_the_past_irrelevant(stage):
    frames, feedback = stage.walk(40), fed_back(stage.box(290, 190, 0.5))
    used, new = Gate(), Gate()
    for image in frames[:17]:
        used.show(image[::-1].copy(), feedback=feedback)
    for now, image in enumerate(frames[17:]):
        first, second = (gate.show(image, now == 0, feedback) for gate in (used, new))
        assert len(first)
        np.testing.assert_array_equal(first.rows, second.rows)


@given(
    st.lists(st.tuples(st.integers(1, 130), st.integers(1, 130)), min_size=1, max_size=3),
    st.lists(st.tuples(*[st.floats(width=32) | st.floats(0, 130, width=32)] * 5), max_size=4),
    st.sampled_from([10, 20]),
)
def test_any_sizes_and_feedback_give_sound_targets(astronaut, sizes, rows, min_face):
    gate, feedback = Gate(min_face), Targets(np.array(rows, np.float32).reshape(-1, 5))
    for size in sizes:
        for now in range(17):
            image = cv2.resize(astronaut[: 250 + 9 * now, 100:350], size)
            targets = gate.show(image if now % 5 else image[..., 1].copy(), feedback=feedback)
            assert np.isfinite(targets.rows).all()
            assert (targets.sizes > 0).all()


@pytest.mark.parametrize("width", [800, 1283])
@pytest.mark.parametrize("count", [1, 5, 200])
def test_changes_are_covered_and_then_forgotten(count, width):
    before = np.zeros((600, width, 3), np.uint8)
    after, covered = before.copy(), np.zeros((600, width), bool)
    corners = np.random.default_rng(count).integers(0, (784, 584), (count, 2))
    for x, y in corners:
        after[y : y + 16, x : x + 16] = 200
    changes = Changes(compared(before), 0, 20)
    for _, left, top, right, bottom in changes.take(compared(after), 20):
        covered[top:bottom, left:right] = True
    assert covered[corners[:, 1] + 8, corners[:, 0] + 8].all()
    assert count > 5 or covered.mean() < 0.05 * count
    assert changes.take(compared(after), 20) == []


def test_a_faint_change_counts_only_where_all_has_been_quiet():
    dark, faint, bright = (np.full((160, 160, 3), level, np.uint8) for level in (0, 12, 200))
    quiet, busy = Changes(compared(dark), 0, 20), Changes(compared(dark), 0, 20)
    for image in (bright, dark):
        assert busy.take(compared(image), 20)
    assert quiet.take(compared(faint), 20)
    assert not busy.take(compared(faint), 20)
