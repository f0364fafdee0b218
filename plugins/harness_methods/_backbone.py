"""A frozen image network from the Hugging Face hub or a folder. No code or pickle is loaded."""

import json
import threading
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from harness import MethodError, vision
from harness._utils.hashing import digest
from harness.arrays import Bools, Bytes, Floats

_FILES = ["config.json", "preprocessor_config.json", "*.safetensors", "*.safetensors.index.json"]
_IMAGENET = {"image_mean": (0.485, 0.456, 0.406), "image_std": (0.229, 0.224, 0.225)}


def folder_digest(name: str) -> str | None:
    """What the network in this folder is, wherever it lies. None if it is no folder."""
    from harness.data.fingerprints import content_digest

    folder = Path(name).expanduser()
    files = sorted(file for pattern in _FILES for file in folder.glob(pattern))
    return digest([content_digest(file) for file in files]) if folder.is_dir() else None


@cache
def weights_of(name: str) -> tuple[Path, str]:
    """Its folder and its digest. It is downloaded once, and never updated after that."""
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import disable_progress_bars

    def is_whole(folder: Path) -> bool:
        return (folder / "config.json").is_file() and any(folder.glob("*.safetensors"))

    folder, cause = Path(name).expanduser(), "it has no config.json and .safetensors weights"
    disable_progress_bars()
    for offline in () if folder.is_dir() else (True, False):
        try:
            folder = Path(snapshot_download(name, allow_patterns=_FILES, local_files_only=offline))
        except Exception as error:  # the hub's client raises many kinds
            cause = str(error).strip().split("\n")[0].rstrip(".")
        if is_whole(folder):
            break
    if not is_whole(folder):
        raise MethodError(
            f"Cannot get the backbone {name}: {cause}. Check the name and the connection, or "
            "give a folder with --set backbone=FOLDER."
        )
    return folder, folder_digest(str(folder)) or ""


class Backbone:
    """It loads when the first image is not in the cache."""

    def __init__(self, name: str, expected_digest: str, device: str) -> None:
        self._folder, found = weights_of(name)
        if found != expected_digest:
            raise MethodError(
                f"The weights of {name} are not those that this model was trained on. "
                "Put those back, or train it again."
            )
        self._device, self._lock = device, threading.Lock()
        self._model: Any = None

    def embed(self, pixels: Bytes, mask: Bools | None, side: int) -> Floats:
        """The pooled output and the mean of the patches on the mask, each of length 1.

        One image at a time, so that no rounding depends on a batch.
        """
        import torch
        from PIL import Image

        model, (mean, deviation) = self._loaded(), self._normalisation
        patch = getattr(model.config, "patch_size", 32)
        scale, fixed = side / max(pixels.shape[:2]), getattr(model.config, "image_size", side)
        size = tuple(max(1, round(n * scale / patch)) * patch for n in pixels.shape[1::-1])
        if hasattr(model.config, "patch_size") and "dino" not in model.config.model_type:
            size = (fixed, fixed)  # its position embeddings fit no other size
        shown = np.asarray(
            Image.fromarray(pixels).resize((size[0], size[1]), Image.Resampling.BICUBIC)
        )
        batch = ((shown / 255 - mean) / deviation).astype(np.float32).transpose(2, 0, 1)[None]
        with torch.inference_mode():
            output = model(pixel_values=torch.from_numpy(batch).to(self._device))
        tokens = output.last_hidden_state[0].float().cpu().numpy()
        if tokens.ndim == 3:  # a convolutional network's map
            grid, patches = tokens.shape[:0:-1], tokens.reshape(len(tokens), -1).T
            whole = patches.mean(axis=0)
        else:
            grid = (size[0] // patch, size[1] // patch)
            whole, patches = tokens[0], tokens[-grid[0] * grid[1] :]
        cover = np.ones(len(patches))
        if mask is not None and len(patches) == grid[0] * grid[1]:
            boxes = Image.fromarray(mask.astype(np.float32)).resize(grid, Image.Resampling.BOX)
            cover = np.asarray(boxes).ravel() + 1e-6
        both = np.stack([whole, np.average(patches, axis=0, weights=cover)])
        return vision.unit_length(both.astype(np.float32)).ravel()

    def _loaded(self) -> Any:
        with self._lock:
            if self._model is None:
                import transformers

                transformers.logging.set_verbosity_error()
                transformers.logging.disable_progress_bar()
                model = transformers.AutoModel.from_pretrained(
                    self._folder, use_safetensors=True, trust_remote_code=False
                )
                file = self._folder / "preprocessor_config.json"
                told = json.loads(file.read_bytes()) if file.is_file() else {}
                self._normalisation = [np.array(told.get(k, v)) for k, v in _IMAGENET.items()]
                self._model = getattr(model, "vision_model", model).float().eval().to(self._device)
            return self._model
