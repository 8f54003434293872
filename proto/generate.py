"""Regenerate the committed gRPC stubs, or with --check fail if they are out of date."""

import sys
import tempfile
from pathlib import Path

from grpc_tools import protoc

PROTO = Path(__file__).parent / "facecue" / "v1"
COMMON = Path(__file__).parent.parent / "common"


def generate(out: Path) -> None:
    outputs = [f"--{kind}_out={out}" for kind in ("python", "pyi", "grpc_python")]
    if protoc.main(["", f"-Ifacecue_common/v1={PROTO}", *outputs, str(PROTO / "attention.proto")]):
        sys.exit("protoc failed")


def check() -> None:
    with tempfile.TemporaryDirectory() as folder:
        generate(Path(folder))
        for fresh in Path(folder).rglob("*.py*"):
            if fresh.read_text() != (COMMON / fresh.relative_to(folder)).read_text():
                sys.exit(f"{fresh.name} is out of date: run proto/generate.py")


if __name__ == "__main__":
    if "--check" in sys.argv:
        check()
    else:
        generate(COMMON)
