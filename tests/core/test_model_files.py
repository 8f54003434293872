import json
import shutil

import pytest

from facecue import Detector, ModelError, SettingError
from facecue.profiles.names import PROFILES
from facecue_common.model_files import SHIPPED, load_model, save_model


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(SHIPPED / "fast", tmp_path / "model")


def edit_manifest(folder, change):
    manifest = json.loads((folder / "manifest.json").read_bytes())
    change(manifest)
    (folder / "manifest.json").write_text(json.dumps(manifest))


@pytest.mark.parametrize("profile", PROFILES)
def test_shipped_models_are_small_and_credit_their_data(profile):
    model = load_model(SHIPPED / profile)
    assert sum(file.stat().st_size for file in (SHIPPED / profile).iterdir()) < (
        10e6 if profile == "accurate" else 5e6
    )
    assert model.training and model.data
    assert all(entry["credit"] != "not stated" for entry in model.data)


def test_a_saved_model_finds_the_same_faces(folder, astronaut, detector):
    save_model(load_model(SHIPPED / "fast"), folder)
    assert Detector(model=folder).detect(astronaut) == detector.detect(astronaut) != []
    assert list(folder.parent.iterdir()) == [folder]


@pytest.mark.parametrize("name", ["manifest.json", "arrays.npz", "attention.onnx"])
def test_a_truncated_file_is_called_damaged(folder, name):
    (folder / name).write_bytes((folder / name).read_bytes()[:-40])
    with pytest.raises(ModelError, match="damaged"):
        Detector(model=folder)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda manifest: manifest.update(format_version=99), "upgrade facecue"),
        (lambda manifest: manifest.pop("threshold"), "damaged"),
        (lambda manifest: manifest["parts"]["look"].clear(), "damaged"),
        (lambda manifest: manifest["parts"]["attention"].clear(), "damaged"),
    ],
)
def test_a_newer_or_incomplete_manifest_is_named(folder, change, message):
    edit_manifest(folder, change)
    with pytest.raises(ModelError, match=message):
        Detector(model=folder)


def test_a_model_of_another_profile_is_refused(folder):
    with pytest.raises(SettingError, match="for the fast profile"):
        Detector("thesis", model=folder)


def test_saving_never_replaces_a_users_own_files(folder):
    (folder / "notes.txt").write_text("mine")
    with pytest.raises(ModelError, match=r"notes\.txt"):
        save_model(load_model(folder), folder)
    assert (folder / "notes.txt").read_text() == "mine"
