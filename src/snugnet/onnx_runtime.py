"""ONNX Runtime, with its telemetry off. Import it from here and nowhere else."""

import os
from typing import Any


def runtime() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read at import; without it, ONNX Runtime phones home
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    return onnxruntime


def open_session(graph: bytes, threads: int = 1) -> Any:
    options = runtime().SessionOptions()
    options.intra_op_num_threads = threads
    return runtime().InferenceSession(graph, options, providers=["CPUExecutionProvider"])
