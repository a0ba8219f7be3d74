"""Classifiers on disk: snugnet's model files, and other people's weights."""

import contextlib
from dataclasses import asdict
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor
from torch.nn import functional

from snugnet import model_file
from snugnet.errors import SnugnetError
from snugnet.files import PathLike
from snugnet.tasks.classify.resnet import ResNet
from snugnet.tasks.classify.shape import Shape

HUB_FILE = "model.safetensors"


def _stored(network: ResNet) -> dict[str, Tensor]:
    return {name: tensor for name, tensor in network.state_dict().items() if tensor.is_floating_point()}


def encode(network: ResNet, **about: object) -> bytes:
    about |= {"architecture": asdict(network.shape), "classes": network.classes}
    return model_file.encode("resnet", about, {name: tensor.cpu().numpy() for name, tensor in _stored(network).items()})


def decode(content: bytes, shape: Shape, classes: tuple[str, ...]) -> ResNet:
    """What `encode` made in this same search."""
    network = ResNet(shape, classes)
    network.load_state_dict(safetensors.torch.load(content), strict=False)
    return network.eval()


def load_classifier(path: PathLike) -> ResNet:
    """A classifier's model file as a PyTorch module, ready to evaluate.

    It takes RGB from 0 to 1, N x 3 x `resolution` x `resolution`, and gives a logit for each of `classes`.
    """
    with model_file.opened(Path(path).expanduser()) as (about, file):
        if about["family"] != "resnet":
            raise SnugnetError(f"{path} is a demosaicing model, not a classifier. Open it with load_model.")
        shape, classes = Shape.from_description(about["architecture"]), tuple(map(str, about["classes"]))
        if len(classes) != shape.classes:
            raise ValueError("the class names do not match the network")
        with torch.device("meta"):  # takes no memory until the file has proved to be as large as it claims
            expected = _stored(ResNet(shape))
        held = model_file.tensors(about, file, {name: tuple(tensor.shape) for name, tensor in expected.items()})
    network = ResNet(shape, classes)
    network.load_state_dict({name: torch.from_numpy(array) for name, array in held.items()}, strict=False)
    return network.eval()


def find_weights(name: str) -> Path:
    """A file, or else a repository of the Hugging Face hub."""
    path = Path(name).expanduser()
    if path.is_dir():
        path /= HUB_FILE
    if path.is_file():
        return path
    if name.count("/") != 1 or path.suffix in (".safetensors", ".snug", ".pt", ".pth", ".bin") or name[0] in "./~":
        raise SnugnetError(f"There is no file {path}. A hub name looks like timm/resnet50.a1_in1k.")
    import huggingface_hub.constants

    huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY = True
    try:
        return Path(huggingface_hub.hf_hub_download(name, HUB_FILE))
    except (OSError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise SnugnetError(f"{name} is no file, and the hub did not give its {HUB_FILE}: {cause}") from None


def may_have_seen_training_pictures(path: Path, classes: int) -> bool:
    """A snugnet model says whether it was made so. Any other may have, if its head fits the classes."""
    with contextlib.suppress(safetensors.SafetensorError), safetensors.safe_open(path, "pt") as file:
        if "snugnet" not in (file.metadata() or {}):
            heads = [name for name in file.keys() if name.endswith("fc.weight")]  # noqa: SIM118
            return any(file.get_slice(name).get_shape()[0] == classes for name in heads)
        with model_file.opened(path) as (about, _):
            return bool(about.get("halves_test"))
    return False  # `load_weights` says what is wrong with it


def load_weights(network: ResNet, path: Path) -> bool:
    """Fill the network from a safetensors file. Returns whether the file's head fitted too."""
    try:
        given = {name.removeprefix("module."): tensor for name, tensor in safetensors.torch.load_file(path).items()}
    except safetensors.SafetensorError as error:
        advice = "Save a PyTorch checkpoint with safetensors.torch.save_file: snugnet does not unpickle."
        raise SnugnetError(f"{path} is not a safetensors file ({error}). {advice}") from None
    expected = _stored(network)
    if (stem := given.get("conv1.weight")) is not None and stem.shape[2:] == (7, 7) and network.shape.stem == "cifar":
        given["conv1.weight"] = functional.adaptive_avg_pool2d(stem.float(), 3) * 49 / 9
    misfits = [name for name in expected if name not in given or given[name].shape != expected[name].shape]
    spare = [name for name in given if name.startswith("layer") and name not in network.state_dict()]
    if wrong := [name for name in misfits if not name.startswith("fc.")] + spare:
        found = f"has shape {list(given[wrong[0]].shape)}" if wrong[0] in given else "is missing"
        raise SnugnetError(
            f"{path} does not fit the baseline: {wrong[0]} {found}. "
            "Check --baseline and --stem. The names must be those of torchvision or timm."
        )
    fitting = {name: given[name] for name in expected if not (misfits and name.startswith("fc."))}
    if not all(tensor.isfinite().all() for tensor in fitting.values()):
        raise SnugnetError(f"{path} holds weights that are not finite.")
    network.load_state_dict(fitting, strict=False)
    return not misfits
