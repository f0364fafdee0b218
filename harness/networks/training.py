"""The training loop: epochs, validation and checkpoints."""

import math
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from scipy import special
from torch import nn

from harness.arrays import Bytes, Floats, Ints
from harness.errors import MethodError
from harness.methods.images import Images, TrainingImages
from harness.methods.tuning import inner_folds
from harness.networks.canvas import Canvas, Variation
from harness.networks.regime import Regime
from harness.networks.stepping import Stepper
from harness.networks.tensors import as_arrays, as_batch, as_tensors
from harness.parallel import spans
from harness.vision.prepared import Prepared

_CHECKPOINTS = "checkpoints"
_WARM_UP = 0.15
_SCORED_TOGETHER = 16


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
        started = time.perf_counter()
        if checkpoint := workspace.peek(_CHECKPOINTS, key):
            # Reading it through `cached` adds the time of the earlier epochs to the run's.
            workspace.cached(_CHECKPOINTS, key, lambda: checkpoint)
            done, best, seconds, state = checkpoint
            started -= seconds
            self._stepper.restore(state)
        for epoch in range(done + 1, self._epochs + 1):
            self._run_epoch(epoch)
            loss = self._validation_loss()
            if not best or loss <= best["loss"]:
                weights = as_arrays(self._network.state_dict())
                best = {"loss": loss, "epoch": epoch, "weights": weights}
            if epoch < self._epochs:
                seconds = time.perf_counter() - started
                checkpoint = epoch, best, seconds, self._stepper.state()
                workspace.keep(_CHECKPOINTS, key, checkpoint, seconds=seconds)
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
            pixels = [self._canvas.show(_prepared(train, row), how) for row, how in pairs]
            return np.stack(pixels), train.labels[batch[0]]

        batches = np.array_split(rng.permutation(self._fit), self._steps)
        return self._workspace.stream(shown, map(varied, batches))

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
    device = images.workspace.device
    network.eval()

    def score(span: slice) -> Floats:
        shown = [canvas.show(_prepared(images, i)) for i in range(span.start, span.stop)]
        with torch.inference_mode():
            batch = as_batch(np.stack(shown), device)
            logits = [network(batch.flip(axes)) for axes in [[], [3], [2], [2, 3]][:flips]]
            return np.asarray(torch.stack(logits).mean(dim=0).cpu().numpy())

    parts = images.workspace.map(phase, score, spans(len(images), _SCORED_TOGETHER))
    return np.asarray(special.log_softmax(np.concatenate(parts), axis=1))


def _prepared(images: Images, row: int) -> Prepared:
    return Prepared(images.pixels(row), images.mask(row))


def _one_cycle(progress: float) -> float:
    """The share of the learning rate: up in a line, and down along a cosine."""
    if progress < _WARM_UP:
        return progress / _WARM_UP
    return (1 + math.cos(math.pi * (progress - _WARM_UP) / (1 - _WARM_UP))) / 2
