"""Install the lowest versions that pyproject.toml allows, and run the core tests on them."""

import subprocess
import tempfile
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
#: The core, and a file for each of the picture, gRPC and web libraries.
TESTS = [
    "tests/core",
    "tests/files/test_formats.py",
    "tests/files/test_extremes.py",
    "tests/network/test_service.py",
    "tests/web/test_faces.py",
]
#: Under qemu, NumPy 2.0.0's AVX2 code gives other results than it does on a real processor.
#: And format 1's test holds the exact boxes of OpenCV 5, which resamples a little unlike 4.
LEFT_OUT = "not without_avx512 and not (test_format1 and alone_and_with_a_server)"


def lowest() -> list[str]:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = project["optional-dependencies"]
    wanted = project["dependencies"] + extras["papers"] + extras["train"] + extras["cluster"]
    if unbounded := [line for line in wanted if ">=" not in line]:
        raise SystemExit(f"no lower bound: {', '.join(unbounded)}")
    return [line.replace(">=", "==") for line in wanted]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        venv.create(folder, with_pip=True)
        python = [Path(folder, "bin", "python"), "-m"]
        install = ["pip", "install", "--quiet", "--no-compile", *lowest(), ".[test]"]
        for command in install, ["pytest", "-q", "-k", LEFT_OUT, *TESTS]:
            if status := subprocess.call([*python, *command], cwd=ROOT):
                raise SystemExit(status)


if __name__ == "__main__":
    main()
