import json
import math

import cv2
import numpy as np
import pytest
from skimage import data as samples
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

from facecue import Detector
from facecue.profiles.classifiers import Linear
from facecue.profiles.thesis.classifier import WindowClassifier
from facecue_cli.main import main
from facecue_common.errors import InputError
from facecue_common.model_files import SHIPPED, load_model
from facecue_common.pyramid import Pyramid
from facecue_training.datasets import Sample
from facecue_training.labels.sample import Label
from facecue_training.recipes import TrainingJob, train
from facecue_training.thesis.examples import clear_faces, faces_in_pictures, variations, whole_crops
from facecue_training.thesis.features import fit_features
from facecue_training.thesis.scenery import Scenery, with_mirrored
from facecue_training.thesis.selection import Parameters, labelled, search
from facecue_training.thesis.stages import Patterns
from sites import cartoon
from support import ASTRONAUT_FACE, overlap

FITTED = {"ta": math.nan, "tb": math.nan}


@pytest.fixture(scope="module")
def windows():
    """scikit-image's 100 faces and 100 non-faces, equalised."""
    crops = whole_crops(list((samples.lfw_subset() * 255).astype(np.uint8)))
    return crops[:100], crops[100:]


@pytest.mark.parametrize("k", [12, 0.8])
def test_features_are_eigenfaces_scaled_by_the_training_range(windows, k):
    faces, others = windows[0][:60], windows[1][:60]
    pca = PCA(k, svd_solver="full").fit(faces.astype(float))
    scaler = MinMaxScaler((-1, 1)).fit(pca.transform(np.concatenate([faces, others])))
    unseen = np.concatenate([windows[0][60:], windows[1][60:]])
    found = fit_features(faces, others, k)(unseen)
    np.testing.assert_allclose(found, scaler.transform(pca.transform(unseen)), atol=1e-3)
    assert abs(found).max() > 1


def test_lda_gives_one_feature():
    rng = np.random.default_rng(0)
    features, is_face = labelled(rng.normal(0.5, 1, (300, 6)), rng.normal(0, 1, (300, 6)))
    found = fit_features(features[is_face], features[~is_face], 4, lda=True)(features)
    reference = make_pipeline(LinearDiscriminantAnalysis(), MinMaxScaler((-1, 1)))
    expected = reference.fit_transform(features, is_face)
    np.testing.assert_allclose(found * np.sign(found.T @ expected), expected, atol=1e-3)


def rings(count, seed=0):
    """Faces in a ball, beside and within a cloud of non-faces."""
    rng = np.random.default_rng(seed)
    faces, others = rng.normal(0.4, 0.25, (count, 4)), rng.normal(0, 0.6, (count, 4))
    return faces.astype(np.float32), others.astype(np.float32)


def patterns_of(faces, others, band=FITTED):
    same = Linear(np.eye(4, dtype=np.float32), np.zeros(4, np.float32))
    return Patterns(same, faces, others, others[:0], band)


def test_the_svm_learns_from_what_the_fld_doubts_or_gets_wrong():
    features, is_face = labelled(*rings(300))
    patterns = patterns_of(*rings(300), {"ta": 0.3, "tb": 0.6})
    stages = patterns.fit(Parameters(5, 0.7, 4), 0, 0, np.random.default_rng(0)).stages
    outputs, unseen = stages.first(features), np.concatenate(rings(200, seed=1))
    lda = LinearDiscriminantAnalysis().fit(features, is_face)
    np.testing.assert_array_equal(stages.first(unseen) > 0, lda.predict(unseen))
    chosen = ((outputs >= -0.3) & (outputs <= 0.6)) | ((outputs > 0) != is_face)
    svm = SVC(C=5, gamma=0.7).fit(features[chosen], is_face[chosen])
    first, margins = stages.first(unseen), stages(unseen)
    unsure = (first >= -0.3) & (first <= 0.6)
    np.testing.assert_allclose(margins[unsure], svm.decision_function(unseen[unsure]), atol=1e-3)
    np.testing.assert_array_equal(margins[~unsure] > 0, first[~unsure] > 0)


def test_a_reduced_machine_follows_the_whole_one():
    small, whole = (
        patterns_of(*rings(600)).fit(Parameters(5, 0.7, 4), n, 100, np.random.default_rng(0))
        for n in (16, 0)
    )
    small, whole, unseen = small.stages.second, whole.stages.second, rings(200, seed=1)[0]
    assert len(small.vectors) == 16 and len(whole.vectors) > 100
    assert (small(unseen) - whole(unseen)).std() < 0.15 * whole(unseen).std()


def test_a_set_too_large_for_the_exact_solver_is_learnt_as_well():
    settings, rng = Parameters(5, 0.7, 4), np.random.default_rng(0)
    unseen, is_face = labelled(*rings(4000, seed=1))
    exact = patterns_of(*rings(2000)).fit(settings, 0, 0, rng)
    large = patterns_of(*rings(30_000)).fit(settings, 16, 4, rng)
    right = [np.mean((each(unseen) > 0) == is_face) for each in (exact, large)]
    assert len(large.stages.second.vectors) == 16 and right[1] > right[0] - 0.01


def test_mirrored_windows_are_those_of_the_mirrored_crops():
    crops = np.random.default_rng(0).integers(0, 256, (3, 19, 19), np.uint8)
    both = whole_crops([*crops, *crops[..., ::-1].copy()])
    np.testing.assert_array_equal(with_mirrored(both[:3]), both)


def test_keypoints_place_a_clear_faces_window_whatever_its_box(tmp_path):
    cv2.imwrite(str(path := tmp_path / "blank.png"), np.zeros((200, 200), np.uint8))
    points = np.array([(69, 73.5), (131, 73.5), (100, 108.3), (73, 135), (127, 135)])
    turned, rolled = points + np.outer([0, 0, 1, 0, 0], (25, 0)), points @ [(0.9, 0.4), (-0.4, 0.9)]
    kinds = points, turned, rolled, points / 5, points * np.nan
    sample = Sample.of(path, [Label((n, 0, 180, 190), landmarks=p) for n, p in enumerate(kinds)])
    assert clear_faces(sample).tolist() == [True, False, False, False, False]
    *by_box, by_keypoints = (place[1:] for place in faces_in_pictures([sample]))
    assert len(by_box) == 4 and by_keypoints == pytest.approx((100, 100, 100))


def test_the_search_finds_the_features_that_matter_and_keeps_what_is_fixed():
    rng = np.random.default_rng(0)
    faces, others = rng.normal(0, 0.1, (2, 60, 128))
    faces[:, 100] += 1
    best, accuracy = search(faces, others, Parameters(0, 0.3, 0))
    assert best.k > 100 and best.gamma == 0.3 and accuracy > 0.95


def test_variations_start_with_the_window_and_mirror_every_other_one():
    ramp = np.tile(np.arange(19, dtype=np.uint8) * 10, (19, 1))
    crops = variations((Pyramid(ramp), 9.5, 9.5, 19), 6, np.random.default_rng(0))
    np.testing.assert_array_equal(crops[0], ramp)
    assert (crops[:, 9, 15] > crops[:, 9, 3]).tolist() == [True, False] * 3
    assert len({crop.tobytes() for crop in crops}) == 6


def test_mining_takes_a_face_for_a_mistake_only_without_its_label(astronaut, tmp_path):
    classifier = WindowClassifier.from_parts(load_model(SHIPPED / "thesis").parts)
    cv2.imwrite(str(path := tmp_path / "head.png"), astronaut[30:220, 130:320])
    box = tuple(np.add(ASTRONAUT_FACE, (-130, -30, 0, 0)))
    best = []
    for labels in [], [Label(box)], [Label(box, ignored=True)]:
        scenery = Scenery([[Sample.of(path, labels)]], np.random.default_rng(0))
        mined = np.concatenate([scenery.mistakes(classifier, 1000, 1e6) for _ in range(4)])
        best.append(classifier(mined).max(initial=-1))
    assert best[0] > 0.5 > max(best[1:])


def scene(rng):
    """Gravel with a cartoon face on it, and that face's box."""
    (x, y), (top, left) = rng.integers(0, 30, 2), rng.integers(0, 400, 2)
    picture = cv2.cvtColor(samples.gravel()[top : top + 96, left : left + 96], cv2.COLOR_GRAY2BGR)
    drawing, mask = (cv2.resize(part, (64, 64)) for part in cartoon(rng))
    picture[y : y + 64, x : x + 64][mask > 127] = drawing[mask > 127]
    return picture, (int(x) + 16, int(y) + 12, 32, 40)


def write_set(folder, kind, count=14):
    rng, images, annotations = np.random.default_rng(0), [], []
    for name in ("faces", "non_faces") if kind == "crops" else ("images", "labels"):
        (folder / name).mkdir(parents=True)
    for number in range(count):
        picture, (x, y, width, height) = scene(rng)
        if kind == "crops":
            cv2.imwrite(str(folder / f"faces/{number}.png"), picture[y : y + height, x : x + width])
            cv2.imwrite(
                str(folder / f"non_faces/{number}.png"), samples.gravel()[9 * number :][:90]
            )
            continue
        cv2.imwrite(str(folder / f"images/{number}.png"), picture)
        images.append({"id": number, "file_name": f"{number}.png", "width": 96, "height": 96})
        box = [x, y, width, height]
        annotations.append({"id": number, "image_id": number, "category_id": 1, "bbox": box})
        if kind == "yolo":
            shares = np.array([x + width / 2, y + height / 2, width, height]) / 96
            (folder / f"labels/{number}.txt").write_text(" ".join(map(str, [0, *shares])))
    if kind == "coco":
        categories = [{"id": 1, "name": "face"}]
        content = {"images": images, "annotations": annotations, "categories": categories}
        (folder / "labels.json").write_text(json.dumps(content))
    return folder


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("coco", ["k=0.9"]),
        ("yolo", ["k=20", "c=8", "gamma=0.3"]),
        ("crops", ["lda=1", "c=8", "hits=18"]),
    ],
)
def test_training_from_scratch_learns_a_users_faces(tmp_path, kind, options):
    settings = [f"--option={option}" for option in [*options, "rounds=2", "vectors=32"]]
    data, out = str(write_set(tmp_path / "set", kind)), str(tmp_path / "model")
    assert not main(["train", data, "--profile=thesis", "--from-scratch", "--out", out, *settings])
    picture, box = scene(np.random.default_rng(1))
    best = Detector(model=out, attention="exhaustive", threshold=0).detect(picture)[0]
    assert overlap(best.box, box) > 0.5


def test_a_refit_unlearns_a_false_alarm_and_remembers_faces(tmp_path, astronaut):
    rng, folder = np.random.default_rng(0), tmp_path / "walls"
    folder.mkdir()
    for number in range(20):
        cv2.imwrite(str(folder / f"{number}.png"), scene(rng)[0])
    job = TrainingJob([folder], options={"rounds": 1, "vectors": 0}, trust_labels=True)
    model, unseen = train("thesis", job, tmp_path / "model"), [scene(rng)[0] for _ in range(30)]
    before, after = (Detector("thesis", "exhaustive", model=which) for which in (None, model))
    alarms = [sum(len(each.detect(picture)) for picture in unseen) for each in (before, after)]
    assert alarms[0] >= 4 and alarms[1] <= alarms[0] // 4
    assert overlap(after.detect(astronaut[:220, :320])[0].box, ASTRONAUT_FACE) > 0.5
    assert model.data[-1]["name"] == "walls"


def test_too_few_faces_are_refused(tmp_path):
    job = TrainingJob([write_set(tmp_path / "set", "yolo", count=3)], from_scratch=True)
    with pytest.raises(InputError, match="too few faces"):
        train("thesis", job, tmp_path / "model")
    assert not (tmp_path / "model").exists()
