"""Running ONNX graphs."""

import os
import threading
from functools import lru_cache
from typing import TYPE_CHECKING

from facecue_common.arrays import Array
from facecue_common.cores import usable_cores
from facecue_common.errors import ModelError

if TYPE_CHECKING:
    import onnxruntime

#: Below this many input values, waking other threads costs more than they save.
_PARALLEL_FROM = 1_500_000
_this_thread = threading.local()


def keep_to_this_thread() -> None:
    """Graphs that this thread runs will use no other: for one of a pool that fills the cores."""
    _this_thread.alone = True


class Graph:
    """A graph with one input, named `pixels`, and one output. Safe to call from several threads."""

    def __init__(self, graph: bytes, threads: int | None) -> None:
        self._graph = graph
        self._threads = threads or min(usable_cores(), 4)
        self._serial = _serial_session(graph)
        self._outputs = [output.name for output in self._serial.get_outputs()]

    def __call__(self, pixels: Array) -> Array:
        session = self._serial
        if (
            pixels.size >= _PARALLEL_FROM
            and self._threads > 1
            and not hasattr(_this_thread, "alone")
        ):
            session = _parallel_session(self._graph, self._threads)
        return session.run(self._outputs, {"pixels": pixels})[0]


@lru_cache(maxsize=16)
def _serial_session(graph: bytes) -> "onnxruntime.InferenceSession":
    return _session(graph, 1)


@lru_cache(maxsize=16)
def _parallel_session(graph: bytes, threads: int) -> "onnxruntime.InferenceSession":
    return _session(graph, threads)


if hasattr(os, "register_at_fork"):
    # A fork would have the session but not its threads, and wait for them for ever when it exits.
    os.register_at_fork(before=_parallel_session.cache_clear)


def _session(graph: bytes, threads: int) -> "onnxruntime.InferenceSession":
    # Imported here because a server's client has no use for it.
    import onnxruntime

    # For a program that imported ONNX Runtime before facecue could set ORT_DISABLE_TELEMETRY.
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.enable_mem_pattern = False
    options.log_severity_level = 3
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's exceptions share no narrower base.
        raise ModelError(f"the model's filters can't be loaded: {error}") from error
