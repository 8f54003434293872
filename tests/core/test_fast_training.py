import json

import cv2
import numpy as np
import pytest

from facecue import Detector, InputError
from facecue_common.graphs import Graph
from facecue_common.model_files import SHIPPED, load_model
from facecue_training.datasets import read_dataset
from facecue_training.recipes import TrainingJob, train
from support import ASTRONAUT_FACE, overlap


@pytest.fixture(scope="module")
def portraits(astronaut, tmp_path_factory):
    """A COCO folder of the astronaut at many sizes."""
    folder = tmp_path_factory.mktemp("portraits")
    images, annotations = [], []
    for number, zoom in enumerate(np.linspace(0.25, 0.55, 330)):
        small = cv2.resize(astronaut, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        cv2.imwrite(str(folder / f"{number}.jpg"), small)
        images.append(
            {"id": number, "file_name": f"{number}.jpg", "width": len(small), "height": len(small)}
        )
        box = (np.array(ASTRONAUT_FACE) * zoom).tolist()
        annotations.append({"id": number, "image_id": number, "category_id": 1, "bbox": box})
    coco = {"images": images, "annotations": annotations, "categories": [{"id": 1, "name": "face"}]}
    (folder / "labels.json").write_text(json.dumps(coco))
    return folder


@pytest.fixture(scope="module")
def learn(portraits):
    """A few steps of learning: the networks, and their export."""
    pytest.importorskip("torch")
    from facecue_training.fast.corpus import Corpus
    from facecue_training.fast.export import export
    from facecue_training.fast.filters import FilterLearning, Schedule

    corpus = Corpus([read_dataset(portraits)])

    def run(seed):
        learning = FilterLearning(corpus, Schedule(2, 3, 2), seed)
        list(learning.rounds())
        networks = learning.attention.learner.network, learning.features.learner.network
        return networks, export(*networks, corpus, seed)

    return run


def test_the_seed_decides_the_weights(learn):
    first, again, other = (learn(seed)[1] for seed in (1, 1, 2))
    for name in ("attention", "filters"):
        assert first[name].graph == again[name].graph != other[name].graph


def test_the_exported_filters_compute_what_pytorch_does(learn, astronaut):
    import torch

    from facecue_training.fast.network import as_input

    (_, network), parts = learn(0)
    windows = np.stack([astronaut[y : y + 96 : 2, 180:276:2] for y in range(0, 400, 40)])
    expected = network.trunk(as_input(torch.from_numpy(windows), torch.float32)).detach()
    exported = Graph(parts["filters"].graph, 1)(windows)
    assert np.corrcoef(expected.numpy().ravel(), exported.ravel())[0, 1] > 0.99


def test_a_model_learnt_from_scratch_finds_its_face(portraits, astronaut, tmp_path):
    pytest.importorskip("torch")
    options = {"rounds": 4, "attention_steps": 70, "features_steps": 25}
    train("fast", TrainingJob([portraits], from_scratch=True, options=options), tmp_path / "m")
    best = Detector(model=tmp_path / "m", threshold=0).detect(astronaut[:, ::-1])[0]
    x, *rest = ASTRONAUT_FACE
    assert overlap(best.box, (512 - x - rest[1], *rest)) > 0.4
    assert best.yaw is None


def test_too_few_faces_are_refused_before_any_learning(astronaut, tmp_path):
    (tmp_path / "walls").mkdir()
    cv2.imwrite(str(tmp_path / "walls" / "a.png"), astronaut[:60])
    with pytest.raises(InputError, match="too few faces"):
        train("fast", TrainingJob([tmp_path / "walls"], from_scratch=True), tmp_path / "m")


def test_a_refit_keeps_the_networks_and_the_faces(portraits, astronaut, tmp_path):
    shipped, refitted = (
        load_model(SHIPPED / "fast"),
        train("fast", TrainingJob([portraits]), tmp_path / "m"),
    )
    assert refitted.parts["attention"].digest == shipped.parts["attention"].digest
    assert refitted.data[:-1] == shipped.data
    [face] = Detector(model=tmp_path / "m").detect(astronaut)
    assert overlap(face.box, ASTRONAUT_FACE) > 0.6


@pytest.mark.parametrize("name", ["attention", "filters"])
def test_shipped_weights_cannot_overflow_on_processors_without_vnni(name):
    """Those add two products of a level and a weight in 16 bits."""
    import onnx

    graph = onnx.load_from_string(load_model(SHIPPED / "fast").parts[name].graph).graph
    constants = [onnx.numpy_helper.to_array(constant) for constant in graph.initializer]
    largest = max(int(np.abs(kernel).max()) for kernel in constants if kernel.ndim == 4)
    assert 0 < 2 * 255 * largest < 2**15
