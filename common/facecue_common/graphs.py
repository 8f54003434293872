"""Running ONNX graphs."""

from functools import lru_cache

import onnxruntime

from facecue_common.arrays import Array
from facecue_common.cores import usable_cores
from facecue_common.errors import ModelError

#: Below this many input values, waking other threads costs more than they save.
_PARALLEL_FROM = 1_500_000


class Graph:
    """A graph with one input, named `pixels`, and one output. Safe to call from several threads."""

    def __init__(self, graph: bytes, threads: int | None) -> None:
        self._graph = graph
        self._threads = threads or min(usable_cores(), 4)
        self._serial = _session(graph, 1)
        self._outputs = [output.name for output in self._serial.get_outputs()]

    def __call__(self, pixels: Array) -> Array:
        large = pixels.size >= _PARALLEL_FROM
        session = _session(self._graph, self._threads) if large else self._serial
        return session.run(self._outputs, {"pixels": pixels})[0]


@lru_cache(maxsize=16)
def _session(graph: bytes, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.enable_mem_pattern = False
    options.log_severity_level = 3
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's exceptions share no narrower base.
        raise ModelError(f"the model's filters can't be loaded: {error}") from error
