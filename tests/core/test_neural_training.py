import json
from dataclasses import replace

import cv2
import numpy as np
import pytest

from facecue import Detector, InputError, SettingError
from facecue_common.graphs import Graph
from facecue_common.model_files import NETWORK_PROFILES, SHIPPED, load_model
from facecue_training.credits import credits_for
from facecue_training.datasets import read_dataset
from facecue_training.recipes import TrainingJob, train
from support import ASTRONAUT_FACE, overlap

NETWORKS = ("attention", "glance", "look")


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


class InterruptError(Exception):
    pass


@pytest.fixture
def learn(portraits, monkeypatch):
    """A few steps of learning, in rounds of two, which can be interrupted at a message."""
    pytest.importorskip("torch")
    from facecue_training.neural.attention_task import AttentionTask
    from facecue_training.neural.designs import DESIGNS
    from facecue_training.neural.networks import learn_networks
    from facecue_training.neural.window_task import WindowTask

    monkeypatch.setattr(AttentionTask, "ROUND_STEPS", 2)
    monkeypatch.setattr(WindowTask, "ROUND_STEPS", 2)
    # A network that has taken four steps points at nothing.
    monkeypatch.setattr("facecue_training.neural.networks._SALIENCY_FLOOR", -4)
    whole = read_dataset(portraits)
    datasets = [replace(whole, samples=whole.samples[::30])]

    def run(checkpoints, seed=1, until="never", steps=4):
        def say(message):
            said.append(message)
            if message.startswith(until):
                raise InterruptError

        said, job = [], TrainingJob([], seed=seed, say=say)
        options = dict.fromkeys(("attention_steps", "glance_steps", "look_steps"), steps)
        parts = learn_networks(DESIGNS["fast"], datasets, options, job, checkpoints)
        return [parts[name].graph for name in NETWORKS], said

    return run


def test_a_resumed_training_gives_the_weights_of_an_unbroken_one(learn, tmp_path):
    whole, _ = learn(tmp_path / "whole")
    for name in NETWORKS:
        with pytest.raises(InterruptError):
            learn(tmp_path / "broken", until=f"{name}, step 2")
    resumed, said = learn(tmp_path / "broken")
    assert resumed == whole
    assert [message[:12] for message in said if ", step" in message] == ["look, step 4"]
    assert not set(learn(tmp_path / "other", seed=2)[0]) & set(whole)
    with pytest.raises(SettingError, match="other data or settings"):
        learn(tmp_path / "whole", steps=6)


@pytest.mark.parametrize("profile", ["fast", "accurate"])
def test_the_exported_look_computes_what_pytorch_does(profile, astronaut):
    torch = pytest.importorskip("torch")
    from facecue_training.neural.designs import DESIGNS
    from facecue_training.neural.export import without_head
    from facecue_training.neural.network import Network, as_input
    from facecue_training.neural.resnet import CHANNELS, resnet

    torch.manual_seed(0)
    side, _, layers, large = DESIGNS[profile].look
    network = Network(layers, 1, *((resnet(None), CHANNELS) if large else ()))
    windows = np.stack([astronaut[y:, 180:][::2, ::2][:side, :side] for y in range(0, 380, 40)])
    graph, step = without_head(network, windows, 4)
    expected = network.trunk(as_input(windows).float()).detach().numpy().ravel()
    exported = step * Graph(graph, 1)(windows).ravel()
    assert np.linalg.norm(exported - expected) < 0.1 * np.linalg.norm(expected)


def test_settled_kernels_export_without_rounding():
    pytest.importorskip("torch")
    import onnx

    from facecue_training.neural.designs import Layer
    from facecue_training.neural.export import without_head
    from facecue_training.neural.network import Network, settle

    network = Network([Layer(8, stride=2), Layer(8)], 1)
    settle(network)
    views = np.random.default_rng(0).integers(256, size=(4, 8, 8, 3), dtype=np.uint8)
    constants = onnx.load_from_string(without_head(network, views, 4)[0]).graph.initializer
    *_, levels = (onnx.numpy_helper.to_array(c) for c in constants if len(c.dims) == 4)
    kernel = network.trunk[1].kernel().numpy()
    assert np.allclose(levels / 63, kernel / np.abs(kernel).max(axis=(1, 2, 3), keepdims=True))
    assert not network.trunk[1].matrix.requires_grad


def test_a_model_learnt_from_scratch_finds_its_face(portraits, astronaut, tmp_path):
    pytest.importorskip("torch")
    options = {"attention_steps": 280, "glance_steps": 120, "look_steps": 100}
    train("fast", TrainingJob([portraits], from_scratch=True, options=options), tmp_path / "m")
    best = Detector(model=tmp_path / "m", threshold=0).detect(astronaut[:, ::-1])[0]
    x, *rest = ASTRONAUT_FACE
    assert overlap(best.box, (512 - x - rest[1], *rest)) > 0.4
    assert (best.yaw, best.landmarks) == (None, None)


def test_credits_come_from_a_set_and_not_from_its_name(data, portraits):
    public, own = read_dataset(data / "train" / "backgrounds"), read_dataset(portraits)
    renamed, impostor = credits_for([replace(public, name="x"), replace(own, name="backgrounds")])
    assert "Houses" in renamed["credit"]
    assert impostor == {"name": "backgrounds", "credit": "not stated", "terms": "not stated"}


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


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize("profile", NETWORK_PROFILES)
def test_shipped_weights_cannot_overflow_on_processors_without_vnni(profile, name):
    """Those add two products of a level and a weight in 16 bits."""
    import onnx

    graph = onnx.load_from_string(load_model(SHIPPED / profile).parts[name].graph).graph
    constants = [onnx.numpy_helper.to_array(constant) for constant in graph.initializer]
    largest = max(int(np.abs(kernel).max()) for kernel in constants if kernel.ndim == 4)
    assert 0 < 2 * 255 * largest < 2**15
