"""A classifier as ONNX, in float32 or int8, checked as it is made."""

import json
import logging
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import onnx
import torch

from snugnet.bayer.patterns import Array
from snugnet.errors import SnugnetError
from snugnet.machine import cores
from snugnet.onnx_runtime import open_session, runtime
from snugnet.tasks.classify.batches import in_order
from snugnet.tasks.classify.data import Split
from snugnet.tasks.classify.resnet import ResNet

OPSET = 18
TOLERANCE = 1e-3  # of the largest logit
CALIBRATION_PICTURES = 256


def to_onnx(network: ResNet) -> bytes:
    """`pictures` in and `logits` out, with any batch size. The metadata name the classes and the preprocessing."""
    side = network.resolution
    pictures = torch.rand(2, 3, side, side, generator=torch.Generator().manual_seed(0))
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists the torchvision operators that it lacks
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        program = torch.onnx.export(
            network.cpu().eval(),
            (pictures,),
            input_names=["pictures"],
            output_names=["logits"],
            dynamic_shapes=({0: "batch"},),
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    for node in model.graph.node:
        del node.metadata_props[:]  # stack traces, with this machine's paths
    preprocessing = f"RGB from 0 to 1. Take the largest centred square, and resize it to {side} x {side}, bilinearly."
    about = {"classes": json.dumps(network.classes), "resolution": str(side), "preprocessing": preprocessing}
    onnx.helper.set_model_props(model, about)
    graph: bytes = model.SerializeToString()
    with torch.no_grad():
        expected = network(pictures).numpy()
    difference = np.abs(open_session(graph).run(None, {"pictures": pictures.numpy()})[0] - expected).max()
    if not difference <= TOLERANCE * np.abs(expected).max():
        raise SnugnetError(
            f"The ONNX graph's logits differ from the model's by {difference:.2g}, so it was not written."
        )
    return graph


def _batches(split: Split, side: int) -> Iterator[tuple[dict[str, Array], Array]]:
    for pictures, labels in in_order(split, side, torch.device("cpu")):
        yield {"pictures": pictures.contiguous().numpy()}, labels.numpy()


def onnx_hits(graph: bytes, split: Split, side: int) -> Array:
    session = open_session(graph, cores())
    return np.concatenate([session.run(None, feed)[0].argmax(1) == labels for feed, labels in _batches(split, side)])


def to_int8(graph: bytes, train: Split, side: int) -> bytes:
    runtime()
    from onnxruntime import quantization

    feeds = (feed for feed, _ in _batches(train.sample(CALIBRATION_PICTURES), side))
    reader: Any = SimpleNamespace(get_next=lambda: next(feeds, None))
    with tempfile.TemporaryDirectory() as folder:
        given, prepared, made = (Path(folder) / f"{name}.onnx" for name in ("given", "prepared", "made"))
        given.write_bytes(graph)
        quantization.quant_pre_process(given, prepared, skip_symbolic_shape=True)
        # Weights keep to 7 bits: with 8, sums saturate on processors without VNNI.
        quantization.quantize_static(
            prepared,
            made,
            reader,
            per_channel=True,
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
            extra_options={"CalibMovingAverage": True},  # a batch's usual range: one outlier would coarsen every value
        )
        return made.read_bytes()
