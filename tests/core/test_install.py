"""Installs without the extras, and ones that can't be written to."""

import os
import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import cv2
import pytest

from facecue_common.extras import EXTRAS

ROOT = Path(__file__).parents[2]
_PLAIN = f"""
import sys
sys.modules.update(dict.fromkeys({[name for names in EXTRAS.values() for name in names]}))
sys.modules["dask"] = None
from facecue_cli.main import main
sys.exit(main())
"""


def without_extras(*arguments, cwd):
    command = [sys.executable, "-c", _PLAIN, *arguments]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, timeout=300)


@pytest.fixture
def folder(astronaut, tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), astronaut[40:200, 140:300])
    return tmp_path


def test_the_plain_install_detects(folder):
    run = without_extras("detect", "a.png", "--format=jsonl", "--out=out", cwd=folder)
    assert run.returncode == 0 and '"box"' in run.stdout, run.stderr


@pytest.mark.parametrize(
    ("arguments", "extra"),
    [
        ("detect a.png --profile thesis", "papers"),
        ("detect a.png --profile multiview", "papers"),
        ("detect a.png --cluster 127.0.0.1:1", "cluster"),
        ("train . --out model", "train"),
        ("evaluate .", "train"),
    ],
)
def test_a_missing_extra_is_one_line_that_says_what_to_install(folder, arguments, extra):
    run = without_extras(*arguments.split(), cwd=folder)
    [line] = run.stderr.splitlines()
    assert run.returncode == 1 and "a.png" not in run.stdout
    assert line.endswith(f'pip install "facecue[{extra}]"')


@pytest.mark.parametrize("extra", ["papers", "train"])
def test_the_modules_that_are_looked_for_are_those_of_the_extra(extra):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    listed = {re.match(r"[\w-]+", line)[0] for line in project["optional-dependencies"][extra]}
    owners = packages_distributions()
    assert {owners[module][0] for module in EXTRAS[extra]} == listed


def test_the_papers_kernels_run_where_nothing_can_be_cached(tmp_path):
    """A file stands where each folder would go, which stops root as well."""
    (tmp_path / "__pycache__").touch()
    (tmp_path / "loops.py").write_text(
        "from facecue_common.kernels import kernel\n@kernel()\ndef twice(x): return 2 * x\n"
    )
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), f"{tmp_path}/loops.py/a")
    script = "from loops import twice; print(twice(4), len(twice.signatures))"
    command = [sys.executable, "-c", script]
    assert subprocess.check_output(command, cwd=tmp_path, env=os.environ | nowhere) == b"8 1\n"
