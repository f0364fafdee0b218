"""The training loop: epochs, steps, validation and checkpoints."""

import copy
import math
import operator
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from scipy import special
from torch import Tensor, nn
from torch.backends import mps

from harness.arrays import Array, Bytes, Floats, Ints
from harness.errors import FileError, MethodError
from harness.methods.images import Images, TrainingImages
from harness.methods.memory import memory_limit
from harness.methods.timing import Seconds
from harness.methods.tuning import inner_folds
from harness.methods.workspace import Workspace
from harness.networks.backbones import as_batch
from harness.networks.regime import Canvas, Regime, Variation
from harness.networks.replay import Replayed
from harness.parallel import spans, thread_map, turns_on
from harness.vision.specimens import Prepared

_CHECKPOINTS = "checkpoints"
_CHECKPOINT_SECONDS = 10  # at least, since on a GPU one can take longer to write than an epoch
_HELD_SHARE = 1 / 16  # of the memory, for images that a GPU would wait for in each epoch
_WARM_UP = 0.15
_SCORED_TOGETHER = 16
_SMOOTHING = 0.1
_LONGEST_GRADIENT = 5.0


class Training:
    """One fit of `network`, under the settings of `method`."""

    def __init__(self, method: Regime, network: nn.Module, train: TrainingImages) -> None:
        self._method, self._network, self._train = method, network, train
        self._canvas, self._workspace = Canvas(*method.canvas_), train.workspace
        splits = inner_folds(train, round(1 / method.validation)) if method.validation else []
        unsplit: tuple[Ints, Ints] = np.arange(len(train)), np.arange(0)
        self._fit, self._held_out = splits[0] if splits else unsplit
        self._epochs = method.epochs_for(len(self._fit))
        self._steps = max(1, len(self._fit) // method.batch)
        self._held: dict[int, Prepared] = {}
        self._room = 0.0 if train.workspace.device == "cpu" else _HELD_SHARE * memory_limit()
        counts = np.bincount(train.labels[self._fit], minlength=len(train.classes))
        weights = np.maximum(counts, 1.0) ** -method.balance
        self._stepper = Stepper(
            network,
            weights / np.average(weights, weights=counts),
            train.workspace,
            parts=method.batch_parts,
            weight_decay=method.weight_decay,
            mixed_precision=method.mixed_precision,
        )

    def run(self, key: object) -> dict[str, Any]:
        """The `weights` and the `epoch` that validate best, and the `validation` they give."""
        workspace, done, best = self._workspace, 0, dict[str, Any]()
        started = saved = Seconds.now()
        if checkpoint := workspace.peek(_CHECKPOINTS, key):
            # Reading it through `cached` adds the time of the earlier epochs to the run's.
            workspace.cached(_CHECKPOINTS, key, lambda: checkpoint)
            done, best, seconds, state = checkpoint
            started -= Seconds(*seconds)
            self._stepper.restore(state)
        for epoch in range(done + 1, self._epochs + 1):
            self._run_epoch(epoch)
            loss = self._validation_loss()
            if not best or loss <= best["loss"]:
                weights = as_arrays(self._network.state_dict())
                best = {"loss": loss, "epoch": epoch, "weights": weights}
            if epoch < self._epochs and (Seconds.now() - saved).wall >= _CHECKPOINT_SECONDS:
                spent = Seconds.now() - started
                kept = epoch, best, (spent.wall, spent.cpu), self._stepper.state()
                workspace.keep(_CHECKPOINTS, key, kept, seconds=spent.wall, cpu_seconds=spent.cpu)
                saved = Seconds.now()
        self._network.load_state_dict(as_tensors(best["weights"]))
        scores = self._validation_scores(self._method.flips_)
        workspace.forget(_CHECKPOINTS, key)
        return best | {"validation": (self._held_out, scores)}

    def _run_epoch(self, epoch: int) -> None:
        """All its random numbers come from the seed and the epoch, so that a resumed fit agrees."""
        rng = np.random.default_rng([self._train.seed, epoch])
        torch.manual_seed(int(rng.integers(2**32)))
        self._stepper.start_epoch()
        title = f"epoch {epoch} of {self._epochs}"
        self._workspace.report(title, 0, self._steps)
        for step, (pixels, labels) in enumerate(self._batches(rng)):
            progress = (epoch - 1 + (step + 0.5) / self._steps) / self._epochs
            rate = self._method.learning_rate * _one_cycle(progress)
            if not math.isfinite(self._stepper.step(pixels, labels, rate)):
                raise MethodError(f"Training diverged in epoch {epoch}. Lower learning_rate.")
            self._workspace.report(title, step + 1, self._steps)

    def _batches(self, rng: np.random.Generator) -> Iterator[tuple[Bytes, Ints]]:
        train, method = self._train, self._method

        def varied(rows: Ints) -> tuple[Ints, list[Variation]]:
            amounts = {"turn": method.turn, "light": method.light}
            return rows, [Variation.drawn(rng, **amounts, upends=method.flips_ > 2) for _ in rows]

        def shown(batch: tuple[Ints, list[Variation]]) -> tuple[Bytes, Ints]:
            pairs = zip(*batch, strict=True)
            pixels = [self._canvas.show(self._image(row), how) for row, how in pairs]
            return np.stack(pixels), train.labels[batch[0]]

        batches = np.array_split(rng.permutation(self._fit), self._steps)
        return self._workspace.stream(shown, map(varied, batches))

    def _image(self, row: int) -> Prepared:
        if (image := self._held.get(row)) is None:
            image = _prepared(self._train, row)
            if self._room > 0:
                self._held[row] = image
                self._room -= image.pixels.nbytes * 4 / 3  # with its mask
        return image

    def _validation_loss(self) -> float:
        """Without held-out images all epochs tie, and the last is kept."""
        labels = self._train.labels[self._held_out]
        if not len(labels):
            return 0.0
        return float(-self._validation_scores(1)[np.arange(len(labels)), labels].mean())

    def _validation_scores(self, flips: int) -> Floats:
        if not len(self._held_out):
            return np.empty((0, len(self._train.classes)), np.float32)
        held_out = self._train.subset(self._held_out)
        return log_shares(self._network, held_out, self._canvas, flips, "validation")


def log_shares(
    network: nn.Module, images: Images, canvas: Canvas, flips: int, phase: str
) -> Floats:
    """The logarithm of each class's probability, from the mean over 1, 2 or 4 flips."""
    workspace, batches = images.workspace, spans(len(images), _SCORED_TOGETHER)
    network.eval()

    def shown(span: slice) -> Array:
        return np.stack([canvas.show(_prepared(images, i)) for i in range(span.start, span.stop)])

    def score(pixels: Array) -> Array:
        with turns_on(workspace.device), torch.inference_mode():
            batch = as_batch(pixels, workspace.device)
            logits = [network(batch.flip(axes)) for axes in [[], [3], [2], [2, 3]][:flips]]
            return np.asarray(torch.stack(logits).mean(dim=0).cpu().numpy())

    if workspace.device == "cpu":
        parts = workspace.map(phase, lambda span: score(shown(span)), batches)
    else:  # cuDNN plans every convolution anew for each thread, and each epoch has new threads
        parts = workspace.map(phase, shown, batches, then=score)
    return np.asarray(special.log_softmax(np.concatenate(parts), axis=1))


def _prepared(images: Images, row: int) -> Prepared:
    return Prepared(images.pixels(row), images.mask(row))


def _one_cycle(progress: float) -> float:
    """The share of the learning rate: up in a line, and down along a cosine."""
    if progress < _WARM_UP:
        return progress / _WARM_UP
    return (1 + math.cos(math.pi * (progress - _WARM_UP) / (1 - _WARM_UP))) / 2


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
        self._kind = torch.device(self._device).type
        self._optimiser = torch.optim.AdamW(decays, fused=torch.__version__ >= "2.4")
        self._low_precision = _low_precision(self._device) if mixed_precision else None
        scales = self._low_precision == torch.float16  # only on CUDA
        scaler = getattr(torch.amp, "GradScaler", torch.cuda.amp.GradScaler)  # moved in 2.3
        self._scaler = scaler(enabled=scales)
        self._draws_numbers: bool | None = None
        replays = self._kind == "cuda" and getattr(network, "repeats_its_kernels", False)
        self._call: Callable[..., Any] = Replayed(self._device) if replays else operator.call

    def step(self, pixels: Bytes, labels: Ints, learning_rate: float) -> float:
        """Returns the batch's loss."""
        truth = torch.from_numpy(labels).long().to(self._device)
        batch = as_batch(pixels, self._device)
        loss, gradients = self._call(self._loss_and_gradients, batch, truth)
        for weight, gradient in zip(self._trained, gradients, strict=True):
            weight.grad = gradient
        for group in self._optimiser.param_groups:
            group["lr"] = learning_rate
        self._scaler.unscale_(self._optimiser)
        nn.utils.clip_grad_norm_(self._trained, _LONGEST_GRADIENT)
        self._scaler.step(self._optimiser)
        self._scaler.update()
        return float(loss)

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

    def _loss_and_gradients(self, batch: Tensor, truth: Tensor) -> tuple[Any, list[Tensor | None]]:
        count = min(len(self._copies), len(truth) // 2)  # batch norm needs two images
        parts = list(zip(batch.tensor_split(count), truth.tensor_split(count), strict=True))

        def of_part(number: int) -> tuple[Tensor, tuple[Tensor | None, ...]]:
            loss = self._loss(self._copies[number], *parts[number]) / len(truth)
            scaled = self._scaler.scale(loss)
            return loss.detach(), torch.autograd.grad(scaled, self._trained, allow_unused=True)

        losses, by_part = zip(*self._each_part(of_part, count), strict=True)
        by_weight = zip(self._trained, *by_part, strict=True)
        return sum(losses), [_total(own, like=weight) for weight, *own in by_weight]

    def _loss(self, network: nn.Module, batch: Tensor, truth: Tensor) -> Tensor:
        lowered = self._low_precision is not None
        with torch.autocast(self._kind, self._low_precision) if lowered else nullcontext():
            logits = network(batch)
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


def _total(gradients: list[Tensor | None], *, like: Tensor) -> Tensor | None:
    used = [each for each in gradients if each is not None]
    if not used:
        return None
    total = torch.empty_like(like).copy_(used[0])
    for each in used[1:]:
        total += each
    return total


def _low_precision(device: str) -> torch.dtype:
    # Autocast would only warn, and go on in full precision.
    if device == "mps" and not (torch.__version__ >= "2.6" and mps.is_macos_or_newer(14, 0)):
        raise FileError(
            "mixed_precision on --device mps needs PyTorch 2.6 and macOS 14. "
            "Add --set mixed_precision=false."
        )
    lacks_bfloat16 = device.startswith("cuda") and torch.cuda.get_device_capability(device)[0] < 8
    return torch.float16 if lacks_bfloat16 else torch.bfloat16


def as_arrays(tensors: Mapping[str, Tensor]) -> dict[str, Array]:
    """Copies, which training does not change."""
    return {
        name: np.array(each.detach().cpu().numpy(), order="C") for name, each in tensors.items()
    }


def as_tensors(arrays: Mapping[str, Array]) -> dict[str, Tensor]:
    return {name: torch.tensor(each) for name, each in arrays.items()}
