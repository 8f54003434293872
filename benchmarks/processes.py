"""Wall time, CPU time and peak memory of other processes, on Linux."""

import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

FACECUE = [sys.executable, "-m", "facecue_cli"]

# A child's peak starts at its parent's, so a small process stands in between.
_GO_BETWEEN = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, used.ru_maxrss / 1024, used.ru_utime + used.ru_stime)
"""


class Finished(NamedTuple):
    seconds: float
    #: The peak resident memory of the command's largest process.
    megabytes: float
    output: str
    cpu_seconds: float


def measured(command: Sequence[object]) -> Finished:
    between = [sys.executable, "-S", "-c", _GO_BETWEEN, *map(str, command)]
    ended = subprocess.run(between, capture_output=True, text=True)
    if ended.returncode:
        sys.exit(ended.stderr)
    *output, seconds, megabytes, cpu = ended.stdout.rsplit(maxsplit=3)
    return Finished(float(seconds), float(megabytes), "".join(output), float(cpu))


def peak_megabytes(pid: int) -> float:
    """The peak resident memory so far of a running process."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024
