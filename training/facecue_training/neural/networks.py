"""Train a profile's three networks in turn, each on the targets of those before it."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

import cv2
import torch

from facecue_common.errors import InputError, SettingError
from facecue_common.frames import SMALLEST_MIN_FACE
from facecue_common.model_files import Model, Part, load_model, save_model
from facecue_common.pyramid import Pyramid
from facecue_common.targets import Targets
from facecue_server.windows import Glance, as_targets, guesses_at
from facecue_training.credits import fingerprint
from facecue_training.datasets import Dataset
from facecue_training.neural.attention_task import AttentionTask
from facecue_training.neural.corpus import Corpus
from facecue_training.neural.designs import Design, WindowDesign
from facecue_training.neural.examples import Pointer
from facecue_training.neural.learning import Task, learn
from facecue_training.neural.patches import Patches, cut_patches
from facecue_training.neural.window_task import GlanceTask, LookTask
from facecue_training.recipes import TrainingJob

#: False targets are gathered down to these logits, which are lower than those used in detection.
_SALIENCY_FLOOR, _GLANCE_FLOOR = -2.6, -7


def learn_networks(
    design: Design,
    datasets: Sequence[Dataset],
    options: Mapping[str, float],
    job: TrainingJob,
    checkpoints: Path,
) -> dict[str, Part]:
    """The parts `attention`, `glance`, `look` and `pose`, going on from any checkpoints."""
    # More threads gain little on networks this small, and would change the result's last bits.
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    corpus = Corpus([dataset.part(held_out=False) for dataset in datasets], design.tiny_weight)
    parts: dict[str, Part] = {}

    def patches(windows: WindowDesign) -> Patches:
        job.say("gathering faces and false targets")
        corpus.pyramids.clear()
        found = cut_patches(corpus, _pointer(parts), windows, job.seed)
        if not len(found.false):
            raise InputError("nothing but faces draws the attention: add pictures without faces")
        job.say(f"{len(found.faces):,} faces, {len(found.false):,} false targets")
        return found

    tasks: dict[str, Callable[[], Task]] = {
        "attention": partial(AttentionTask, corpus, design.attention),
        "glance": lambda: GlanceTask(patches(design.glance), design.glance, None),
        "look": lambda: LookTask(patches(design.look), design.look, job.backbone),
    }
    settings = {"seed": job.seed, "data": list(map(fingerprint, datasets))}
    for name, make in tasks.items():
        steps = settings[name] = int(options[f"{name}_steps"])
        _check_unchanged(checkpoints / f"{name}.json", settings)
        if not (checkpoints / name).exists():
            torch.manual_seed(job.seed)
            task = make()
            learn(task, steps, checkpoints / f"{name}.pt", job.seed, job.say)
            save_model(Model(name, task.export(job.seed), 0), checkpoints / name)
            del task
        parts |= load_model(checkpoints / name).parts
    return parts


def _pointer(parts: Mapping[str, Part]) -> Callable[[Pyramid, bool], Targets]:
    """Gives the targets that the next network will be shown."""
    attention, floor = {"attention": parts["attention"]}, {"min_saliency": _SALIENCY_FLOOR}
    usual, tiny = Pointer(attention, floor), Pointer(attention, floor, SMALLEST_MIN_FACE)
    glance = Glance(parts["glance"], _GLANCE_FLOOR, 1) if "glance" in parts else None

    def point(picture: Pyramid, for_tiny_faces: bool) -> Targets:
        targets = (tiny if for_tiny_faces else usual)(picture)
        if not glance:
            return targets
        return as_targets(glance([(picture, guesses_at(targets, picture, 1, 0))]), None)[0]

    return point


def _check_unchanged(file: Path, settings: Mapping[str, object]) -> None:
    text = json.dumps(settings)
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    elif file.read_text() != text:
        raise SettingError(
            f"{file.parent} holds checkpoints of a training with other data or settings: repeat "
            "that command, or delete the folder to start anew"
        )
