"""Regenerate the committed gRPC stubs, or with --check fail if they are out of date."""

import subprocess
import sys
import tempfile
from pathlib import Path

#: Stubs need a protobuf at least as new as their generator's, so this sets the lower bound in
#: pyproject.toml. It is installed apart from everything else, and has wheels up to Python 3.12.
GENERATOR = "grpcio-tools==1.62.3"
PROTO = Path(__file__).resolve().parent / "facecue" / "v1"
COMMON = PROTO.parents[2] / "common"
STUBS = "facecue_common/v1/*_pb2*"


def generate() -> dict[Path, str]:
    """The text of each stub, by its path under `COMMON`."""
    with tempfile.TemporaryDirectory() as tools, tempfile.TemporaryDirectory() as out:
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
        installed = subprocess.run(
            [*pip, "--target", tools, GENERATOR], capture_output=True, text=True
        )
        if installed.returncode:
            sys.exit(f"{GENERATOR} can't be installed:\n{installed.stderr}")
        # -S hides the environment's packages, which may include another grpcio-tools.
        protoc = [sys.executable, "-S", "-m", "grpc_tools.protoc", f"-Ifacecue_common/v1={PROTO}"]
        outputs = [f"--{kind}_out={out}" for kind in ("python", "pyi", "grpc_python")]
        if subprocess.call([*protoc, *outputs, *sorted(PROTO.glob("*.proto"))], cwd=tools):
            sys.exit("protoc failed")
        return stubs_in(Path(out))


def stubs_in(folder: Path) -> dict[Path, str]:
    return {path.relative_to(folder): path.read_text("utf-8") for path in folder.glob(STUBS)}


def main() -> None:
    fresh, committed = generate(), stubs_in(COMMON)
    for path in sorted(fresh.keys() | committed.keys()):
        if fresh.get(path) == committed.get(path):
            continue
        if "--check" in sys.argv:
            sys.exit(f"{path.name} is out of date: run proto/generate.py")
        if path in fresh:
            (COMMON / path).write_text(fresh[path], "utf-8", newline="\n")
        else:
            (COMMON / path).unlink()


if __name__ == "__main__":
    main()
