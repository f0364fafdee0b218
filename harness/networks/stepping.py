"""One step of gradient descent, spread over threads so that their number changes nothing."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from harness.arrays import Array, Bytes, Floats, Ints
from harness.methods.workspace import Workspace
from harness.networks.tensors import as_arrays, as_batch, as_tensors
from harness.parallel import thread_map

_SMOOTHING = 0.1
_LONGEST_GRADIENT = 5.0


class Stepper:
    """Cuts each batch into `parts`, and adds their gradients up in order.

    PyTorch's own threads would round differently for each `--jobs`, and training magnifies that.
    Each part has a copy of the network that shares its weights but not its running statistics.
    """

    def __init__(
        self,
        network: nn.Module,
        class_weights: Floats,
        workspace: Workspace,
        *,
        parts: int,
        weight_decay: float,
        mixed_precision: bool,
    ) -> None:
        self._network, self._device, self._threads = network, workspace.device, workspace.threads
        self._trained = [each for each in network.parameters() if each.requires_grad]
        shared = {id(each): each for each in network.parameters()}
        self._copies = [network, *(copy.deepcopy(network, dict(shared)) for _ in range(parts - 1))]
        self._class_weights = torch.tensor(class_weights, dtype=torch.float32, device=self._device)
        decays = [
            {"params": [p for p in self._trained if p.ndim > 1], "weight_decay": weight_decay},
            {"params": [p for p in self._trained if p.ndim <= 1], "weight_decay": 0.0},
        ]
        self._optimiser = torch.optim.AdamW(decays, fused=True)
        self._kind = torch.device(self._device).type
        self._low_precision = _low_precision(self._kind) if mixed_precision else None
        self._scaler = torch.amp.GradScaler(
            self._kind, enabled=self._low_precision == torch.float16
        )
        self._draws_numbers: bool | None = None

    def step(self, pixels: Bytes, labels: Ints, learning_rate: float) -> float:
        """Returns the batch's loss."""
        # Batch norm needs two images.
        parts = np.array_split(np.arange(len(labels)), min(len(self._copies), len(labels) // 2))

        def gradients(number: int) -> tuple[Tensor, tuple[Tensor | None, ...]]:
            rows = parts[number]
            loss = self._loss(self._copies[number], pixels[rows], labels[rows]) / len(labels)
            scaled = self._scaler.scale(loss)
            return loss.detach(), torch.autograd.grad(scaled, self._trained, allow_unused=True)

        losses, by_part = zip(*self._each_part(gradients, len(parts)), strict=True)
        for weight, *own in zip(self._trained, *by_part, strict=True):
            used = [each for each in own if each is not None]
            weight.grad = _total(used, like=weight) if used else None
        for group in self._optimiser.param_groups:
            group["lr"] = learning_rate
        self._scaler.unscale_(self._optimiser)
        nn.utils.clip_grad_norm_(self._trained, _LONGEST_GRADIENT)
        self._scaler.step(self._optimiser)
        self._scaler.update()
        return float(sum(losses))

    def start_epoch(self) -> None:
        for each in self._copies:
            each.train()

    def state(self) -> dict[str, Any]:
        moments = self._optimiser.state_dict()["state"]
        return {
            "weights": as_arrays(self._network.state_dict()),
            "moments": {number: as_arrays(own) for number, own in moments.items()},
            "scaler": self._scaler.state_dict(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        for each in self._copies:
            each.load_state_dict(as_tensors(state["weights"]))
        moments = {n: self._laid_out(n, own) for n, own in state["moments"].items()}
        self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": moments})
        self._scaler.load_state_dict(state["scaler"])

    def _laid_out(self, number: int, moments: dict[str, Array]) -> dict[str, Tensor]:
        """The fused optimiser takes a weight and its moments to have one order in memory."""
        weight = [p for group in self._optimiser.param_groups for p in group["params"]][number]
        return {
            name: each if name == "step" else torch.empty_like(weight).copy_(each)
            for name, each in as_tensors(moments).items()
        }

    def _loss(self, network: nn.Module, pixels: Bytes, labels: Ints) -> Tensor:
        truth = torch.from_numpy(labels).long().to(self._device)
        with torch.autocast(self._kind, self._low_precision, self._low_precision is not None):
            logits = network(as_batch(pixels, self._device))
        losses = nn.functional.cross_entropy(
            logits.float(), truth, label_smoothing=_SMOOTHING, reduction="none"
        )
        return (losses * self._class_weights[truth]).sum()

    def _each_part(self, function: Callable[[int], Any], count: int) -> list[Any]:
        """Dropout draws from the one generator of a process, so its parts must take turns."""
        in_turn = self._draws_numbers is not False or self._kind != "cpu"
        before = torch.get_rng_state()
        results = list(thread_map(function, range(count), 1 if in_turn else self._threads))
        self._draws_numbers = self._draws_numbers or not before.equal(torch.get_rng_state())
        return results


def _total(gradients: list[Tensor], *, like: Tensor) -> Tensor:
    total = torch.empty_like(like).copy_(gradients[0])
    for each in gradients[1:]:
        total += each
    return total


def _low_precision(kind: str) -> torch.dtype:
    lacks_bfloat16 = kind == "cuda" and not torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.float16 if lacks_bfloat16 else torch.bfloat16
