"""The one training loop."""

import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Literal

import safetensors.torch
import torch
from torch import Tensor, nn

from snugnet.errors import SnugnetError
from snugnet.files import write_atomically

CHECKPOINT_SECONDS = 30
WARMUP_STEPS = 50
Schedule = Literal["linear", "cosine", "fixed"]


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def prefers_bfloat16(device: torch.device) -> bool:
    """Only with hardware support: emulated bfloat16 is several times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu._is_avx512_bf16_supported())


def working_dtype(device: torch.device) -> torch.dtype:
    return torch.bfloat16 if prefers_bfloat16(device) else torch.float32


def mixed_precision(device: torch.device) -> torch.autocast:
    # Its cache of cast weights would go stale where a layer is refitted in the middle of a pass.
    return torch.autocast(device.type, torch.bfloat16, enabled=prefers_bfloat16(device), cache_enabled=False)


def placed[Network: nn.Module](network: Network) -> Network:
    """On the best device, in the layout in which convolutions are fastest."""
    network.to(best_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network


def seeded[Network: nn.Module](seed: int, build: Callable[[], Network]) -> Network:
    """A new network that depends on the seed alone, and leaves the caller's random numbers as they were."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)  # not torch.manual_seed, which would reseed every GPU too
        return build().to(best_device())


def _share_of_peak(schedule: Schedule, step: int, steps: int) -> float:
    if schedule == "linear":
        return min((step + 1) / min(WARMUP_STEPS, steps / 5), 1 - step / steps)
    return (1 + math.cos(math.pi * step / steps)) / 2 if schedule == "cosine" else 1


def fit(
    network: nn.Module,
    optimiser: torch.optim.Optimizer,
    loss_at: Callable[[int], Tensor],
    steps: int,
    *,
    schedule: Schedule = "linear",
    checkpoint: Path | None = None,
    on_step: Callable[[int], None] | None = None,
) -> None:
    """Train. The linear schedule warms up, and then falls to zero.

    `loss_at(step)` must depend on nothing but the step and the network: then a training that resumes
    from its checkpoint ends exactly where an unbroken one does.
    """
    device = next(network.parameters()).device
    peaks = [group["lr"] for group in optimiser.param_groups]
    first = _restore(checkpoint, network, optimiser) if checkpoint and checkpoint.exists() else 0
    saved_at = time.monotonic()
    network.train()
    for step in range(first, steps):
        for group, peak in zip(optimiser.param_groups, peaks, strict=True):
            group["lr"] = peak * _share_of_peak(schedule, step, steps)
        with mixed_precision(device):
            loss = loss_at(step)
        if not loss.isfinite():
            raise SnugnetError(f"Training diverged at step {step}. Try a lower learning rate.")
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        if checkpoint and time.monotonic() - saved_at > CHECKPOINT_SECONDS:
            _save(checkpoint, network, optimiser, step + 1)
            saved_at = time.monotonic()
        if on_step:
            on_step(step + 1)
    network.eval()


def _save(path: Path, network: nn.Module, optimiser: torch.optim.Optimizer, step: int) -> None:
    tensors = {f"network/{name}": tensor for name, tensor in network.state_dict().items()}
    for index, state in optimiser.state_dict()["state"].items():
        tensors |= {f"{index}/{name}": tensor for name, tensor in state.items()}
    tensors["loop/step"] = torch.tensor(step)
    write_atomically(path, safetensors.torch.save({name: tensor.contiguous() for name, tensor in tensors.items()}))


def _restore(path: Path, network: nn.Module, optimiser: torch.optim.Optimizer) -> int:
    groups: dict[str, dict[str, Tensor]] = {}
    try:
        for key, tensor in safetensors.torch.load(path.read_bytes()).items():
            group, _, name = key.partition("/")
            groups.setdefault(group, {})[name] = tensor.clone()
        network.load_state_dict(groups.pop("network"))
        step = int(groups.pop("loop")["step"])
    except (safetensors.SafetensorError, KeyError, RuntimeError) as error:
        raise SnugnetError(f"The checkpoint {path} is damaged. Delete it to train from the start.") from error
    optimiser.load_state_dict(optimiser.state_dict() | {"state": {int(i): state for i, state in groups.items()}})
    for weight, state in optimiser.state.items():  # fused optimisers assume that moments are laid out as weights are
        state |= {name: torch.empty_like(weight).copy_(x) for name, x in state.items() if x.dim() == 4}
    return step
