"""ONNX Runtime, with its telemetry off. Import it from here and nowhere else."""

import os
from typing import Any

from snugnet.errors import SnugnetError


def runtime() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read at import; without it, ONNX Runtime phones home
    try:
        import onnxruntime
    except ModuleNotFoundError:
        raise SnugnetError(
            "This needs ONNX Runtime, which is not installed. It has no build for Python 3.15 or later, "
            "so install snugnet under Python 3.14."
        ) from None
    onnxruntime.disable_telemetry_events()
    return onnxruntime


def identity() -> str:
    return f"ONNX Runtime {runtime().__version__}"


def open_session(graph: bytes, threads: int = 1) -> Any:
    options = runtime().SessionOptions()
    options.intra_op_num_threads = threads
    return runtime().InferenceSession(graph, options, providers=["CPUExecutionProvider"])
