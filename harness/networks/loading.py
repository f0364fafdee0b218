"""Finding, building and reading a backbone. No code and no pickle in its files is run."""

import json
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict

import numpy as np

from harness.arrays import Bytes, Floats
from harness.digests import digest, tree_digest
from harness.errors import MethodError

if TYPE_CHECKING:
    from harness.networks.backbones import Backbone


_INSTALL = "specimen-harness[networks]"
_FILES = ["config.json", "preprocessor_config.json", "*.safetensors", "*.safetensors.index.json"]
_OUT_OF_MEMORY = ("out of memory", "can't allocate memory", "not enough memory")
_loading = threading.Lock()


class Design(TypedDict):
    """All that it takes to build a backbone without its weights: its two files of settings."""

    config: dict[str, Any]
    preprocessor: dict[str, Any]


def folder_digest(name: str) -> str | None:
    """What the network in this folder is, wherever it lies. None if it is no folder."""
    folder = Path(name).expanduser()
    files = sorted(file for pattern in _FILES for file in folder.glob(pattern))
    return digest([tree_digest(file) for file in files]) if folder.is_dir() else None


def backbone_identity(name: str) -> str:
    """What a run's id holds of a backbone: its weights, which are downloaded if need be."""
    try:
        return folder_digest(name) or weights_of(name)[1]
    except (MethodError, ImportError):  # the run then fails, and says why
        return name


@cache
def weights_of(name: str) -> tuple[Path, str]:
    """Find a backbone's files. They are downloaded once, and never updated after that.

    Args:
        name: as for `load_backbone`.

    Returns:
        Their folder, and a digest of their content.
    """
    folder = Path(name).expanduser()
    if not folder.is_dir():
        folder = _downloaded(name)
    if not _is_whole(folder):
        raise MethodError(
            f"Cannot get the backbone {name}: it has no config.json and .safetensors weights. "
            "Other formats can run code, and are not read: convert it, or choose another backbone."
        )
    return folder, folder_digest(str(folder)) or ""


def design_of(name: str) -> Design:
    """Read a backbone's settings, which a fitted method can save in place of its name.

    Args:
        name: as for `load_backbone`.

    Returns:
        What `build_backbone` needs.
    """

    def read(file: Path) -> dict[str, Any]:
        try:
            return dict(json.loads(file.read_bytes())) if file.is_file() else {}
        except (ValueError, TypeError) as error:
            raise MethodError(f"Cannot read {file}: {error}. Get the backbone again.") from error

    folder = weights_of(name)[0]
    return Design(
        config=read(folder / "config.json"), preprocessor=read(folder / "preprocessor_config.json")
    )


def lacking_modules(modules: Iterable[str]) -> str | None:
    """Say what has to be installed, without importing it.

    Args:
        modules: those of the extra `networks` that are needed.

    Returns:
        A sentence that names the missing ones and the command, or None.
    """
    missing = ", ".join(module for module in modules if not find_spec(module))
    return f"It needs {missing}: run `pip install '{_INSTALL}'`." if missing else None


def _downloaded(name: str) -> Path:
    from huggingface_hub import try_to_load_from_cache

    try:
        config = try_to_load_from_cache(name, "config.json")
        if isinstance(config, str) and _is_whole(Path(config).parent):
            return Path(config).parent
        return _download(name)
    except Exception as error:  # the hub's client raises many kinds
        cause = str(error).strip().split("\n")[0].rstrip(".")
        raise MethodError(
            f"Cannot get the backbone {name}: {cause}. Check the name, such as "
            "timm/resnet18.a1_in1k, and the connection, or give a folder with "
            "--set backbone=FOLDER."
        ) from None


def _download(name: str) -> Path:
    """File by file, since `snapshot_download` needs a listing that some mirrors do not serve."""
    from huggingface_hub import hf_hub_download, model_info
    from huggingface_hub.utils import disable_progress_bars

    disable_progress_bars()
    for file in (Path(each.rfilename) for each in model_info(name).siblings or ()):
        if not file.parent.name and any(map(file.match, _FILES)) and file.name != "config.json":
            hf_hub_download(name, file.name)
    # It comes last, so that a download that broke off is never taken for a whole one.
    return Path(hf_hub_download(name, "config.json")).parent


def _is_whole(folder: Path) -> bool:
    return (folder / "config.json").is_file() and any(folder.glob("*.safetensors"))


def load_backbone(name: str) -> "Backbone":
    """A pretrained timm or Transformers image model, without its classifier.

    Args:
        name: its name on the Hugging Face hub, or a folder with `config.json` and weights in
            safetensors.

    Returns:
        A new `torch.nn.Module` on the CPU, in evaluation mode. It takes RGB from 0 to 1 at a size
        that its `size_for(height, width)` gives, and returns `maps` and `whole`.

    Raises:
        MethodError: if it cannot be fetched, is no image model, or its weights do not fit it.
    """
    return build_backbone(name, design_of(name), weights_of(name)[0])


def build_backbone(name: str, design: Design, folder: Path | None = None) -> "Backbone":
    """Build a backbone from its settings.

    Args:
        name: what messages call it.
        design: from `design_of`.
        folder: holds its weights. Without one they are random, for a caller that brings its own.

    Returns:
        A module as from `load_backbone`.
    """
    is_timm = "architecture" in design["config"]
    if lacking := lacking_modules(["torch", "timm" if is_timm else "transformers"]):
        raise MethodError(f"Cannot use the backbone {name}. {lacking}")
    from harness.networks.backbones import TimmBackbone, TransformersBackbone

    try:
        with memory_errors("Choose a smaller backbone"):
            backbone = (TimmBackbone if is_timm else TransformersBackbone)(design, folder)
            backbone.measure()
    except MethodError:
        raise
    except Exception as error:  # both libraries raise many kinds
        cause = " ".join(line.strip() for line in str(error).strip().split("\n")[:2]).rstrip(".")
        raise MethodError(
            f"Cannot use the backbone {name}: {cause}. Choose another backbone."
        ) from error
    return backbone


def frozen_backbone(name: str, device: str) -> "Backbone":
    """Get the one copy of a backbone that all threads share. It is loaded when the first needs it.

    Args:
        name: as for `load_backbone`.
        device: the PyTorch device that holds it.

    Returns:
        The module, which must not be changed.
    """
    with _loading:
        return _frozen_backbone(name, weights_of(name)[1], device)


@lru_cache(maxsize=2)
def _frozen_backbone(name: str, weights_digest: str, device: str) -> "Backbone":
    backbone = load_backbone(name)
    backbone.requires_grad_(False).to(device)
    return backbone


class Layers(NamedTuple):
    """What a backbone makes of one image.

    Attributes:
        maps: (rows, columns, channels) for each layer, from the first to the last.
        whole: the class token, or without one the mean of the last map.
    """

    maps: list[Floats]
    whole: Floats


def read_layers(name: str, images: Sequence[Bytes], device: str) -> list[Layers]:
    """Pass images through a frozen backbone. Those of one size go through together.

    Nothing is padded, so an image's layers do not depend on the others beyond rounding.

    Args:
        name, device: as for `frozen_backbone`.
        images: RGB, each of a size that the backbone's `size_for` gives.

    Returns:
        The layers of each image.
    """
    backbone = frozen_backbone(name, device)  # first, for its message if PyTorch is missing
    import torch

    from harness.networks.backbones import as_batch, exact_kernels

    by_size = defaultdict(list)
    for number, image in enumerate(images):
        by_size[image.shape].append(number)
    found = {}
    with memory_errors("Lower side, or choose a smaller backbone"), exact_kernels():
        for numbers in by_size.values():
            with torch.inference_mode():
                features = backbone(as_batch(np.stack([images[n] for n in numbers]), device))
            maps = [each.permute(0, 2, 3, 1).cpu().numpy() for each in features.maps]
            wholes = features.whole.cpu().numpy()
            for place, number in enumerate(numbers):
                found[number] = Layers([each[place] for each in maps], wholes[place])
    return [found[number] for number in range(len(images))]


@contextmanager
def memory_errors(remedy: str) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        # On the CPU it raises a plain RuntimeError.
        if isinstance(error, RuntimeError) and not any(
            sign in str(error) for sign in _OUT_OF_MEMORY
        ):
            raise
        raise MethodError(f"The network ran out of memory. {remedy}.") from error
