"""`finetune` beside a plain PyTorch loop, from the same files to trained weights."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import harness
from benchmarks.common import Comparison, Inputs, timed
from harness.arrays import Ints
from harness.parallel import libraries_on_one_thread

_IMAGES = 960


def run(inputs: Inputs, device: str = "cpu") -> Iterator[Comparison]:
    """The specimens are cut out once, which weighs most in a short fit."""
    if device != "cpu":
        _from_an_empty_cache(inputs, 1, device)  # so that neither side pays for starting it
    for epochs in (3, "auto"):
        with inputs.empty_cache(f"epochs-{epochs}"):
            yield _from_an_empty_cache(inputs, epochs, device)


def _from_an_empty_cache(inputs: Inputs, epochs: int | str, device: str) -> Comparison:
    benchmark = harness.load_benchmark("finbenthic29")
    rows = benchmark.folds[0].train[:_IMAGES]
    train = harness.fold_views(benchmark, 0, threads=inputs.threads)[0].subset(slice(_IMAGES))
    train.workspace.device = device
    on_device = {} if device == "cpu" else {"mixed_precision": True, "batch_parts": 1}
    finetune: Any = harness.Registry().method("finetune").cls
    ours = finetune(epochs=epochs, validation=0, frozen=0, **on_device)
    harness.load_backbone(ours.backbone)  # so that neither side pays for the imports
    with libraries_on_one_thread():  # as in a worker
        our_seconds, _ = timed(lambda: ours.fit(train))
    files = [benchmark.root / benchmark.paths[row] for row in rows]
    peer_seconds, _ = timed(lambda: _plain_loop(ours, files, train.labels, inputs.threads, device))
    height, width, _ = ours.canvas_
    stage = f"Fine-tuning, {ours.epochs_for(_IMAGES)} epochs of {_IMAGES} images"
    quality = f"the same network, batch and {width} x {height} input"
    return Comparison(stage, "timm and a `DataLoader`", our_seconds, peer_seconds, quality)


def _plain_loop(like: Any, files: list[Path], labels: Ints, threads: int, device: str) -> None:
    """It neither segments nor turns the specimens level, and writes no checkpoint."""
    import timm
    import torch
    from torchvision import transforms

    torch.set_num_threads(threads)
    vary = transforms.Compose(
        [
            transforms.Resize(like.canvas_[:2]),
            transforms.RandomHorizontalFlip(),
            transforms.RandomVerticalFlip(),
            transforms.RandomAffine(like.turn, (0.04, 0.04), (0.9, 1.1)),
            transforms.ColorJitter(like.light),
            transforms.ToTensor(),
            transforms.Normalize(timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD),
        ]
    )

    def load(rows: list[int]) -> tuple[Any, Any]:
        pixels = torch.stack([vary(Image.open(files[row]).convert("RGB")) for row in rows])
        truth = torch.from_numpy(labels[rows].astype(np.int64))
        return pixels.contiguous(memory_format=torch.channels_last), truth

    network = timm.create_model(f"hf-hub:{like.backbone}", True, num_classes=like.n_classes_)
    network.to(device, memory_format=torch.channels_last).train()
    on_gpu = device != "cpu"  # which leaves the cores free to read images
    readers = {"num_workers": min(threads, 8), "persistent_workers": True, "pin_memory": True}
    loader = torch.utils.data.DataLoader(
        range(len(files)), like.batch, True, collate_fn=load, **readers if on_gpu else {}
    )
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=like.weight_decay, fused=True)
    epochs = like.epochs_for(len(files))
    steps = epochs * math.ceil(len(files) / like.batch)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, like.learning_rate, steps)
    for _ in range(epochs):
        for pixels, truth in loader:
            optimiser.zero_grad()
            pixels, truth = (each.to(device, non_blocking=True) for each in (pixels, truth))
            with torch.autocast(pixels.device.type, torch.bfloat16, enabled=like.mixed_precision):
                logits = network(pixels)
            loss = torch.nn.functional.cross_entropy(logits.float(), truth, label_smoothing=0.1)
            loss.backward()
            optimiser.step()
            schedule.step()
    network.cpu()  # waits for the device
