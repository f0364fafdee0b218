"""Backbones of the Transformers library."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor

from harness.networks.backbone import Backbone, Features, refuse_missing
from harness.networks.weights import Design

_IMAGENET = {"image_mean": (0.485, 0.456, 0.406), "image_std": (0.229, 0.224, 0.225)}
_UNNORMALISED = {"image_mean": (0, 0, 0), "image_std": (1, 1, 1)}
_UNUSED_WEIGHTS = {"pooler", "mask_token"}  # a classifier's checkpoint rightly lacks these


class TransformersBackbone(Backbone):
    """Without a `folder`, its weights are random."""

    def __init__(self, design: Design, folder: Path | None) -> None:
        model, told = _vision_model(design["config"], folder), design["preprocessor"]
        config, normalises = model.config, told.get("do_normalize", True)
        mean, deviation = (
            (told.get(name) or usual) if normalises else _UNNORMALISED[name]
            for name, usual in _IMAGENET.items()
        )
        size = getattr(config, "image_size", 224)
        super().__init__(
            model,
            mean=mean,
            deviation=deviation,
            input_channels=getattr(config, "num_channels", 3),
            input_size=(size, size) if isinstance(size, int) else (size[0], size[1]),
            is_fixed=hasattr(config, "patch_size") and "dino" not in config.model_type,
        )
        self._takes_bgr = bool(told.get("do_flip_channel_order"))
        self._masks_patches = config.model_type == "vit_mae"
        if self._masks_patches:
            model.config.mask_ratio = model.embeddings.config.mask_ratio = 0.0
        registers = getattr(config, "num_register_tokens", 0)
        self._tokens_before = 2 if config.model_type == "deit" else 1 + registers

    def features(self, normalised: Tensor) -> Features:
        more, size = {}, (normalised.shape[2], normalised.shape[3])
        if self._masks_patches:  # it sorts the patches by noise, even when it masks none
            order = torch.arange(self.model.embeddings.patch_embeddings.num_patches)
            more["noise"] = order.to(normalised.device).expand(len(normalised), -1)
        pixels = normalised.flip(1) if self._takes_bgr else normalised
        output = self.model(pixel_values=pixels, output_hidden_states=True, **more)
        last = output.last_hidden_state
        # The first hidden state is only the embedding, and the last lacks the final norm.
        maps = [self._as_map(state, size) for state in (*output.hidden_states[1:-1], last)]
        self.has_class_token = last.ndim == 3 and last.shape[1] > maps[-1][0, 0].numel()
        return Features(maps, last[:, 0] if self.has_class_token else maps[-1].mean(dim=(2, 3)))

    def _as_map(self, state: Tensor, size: tuple[int, int]) -> Tensor:
        if state.ndim == 4:
            if abs(state.shape[2] * size[1] - state.shape[3] * size[0]) > 2 * max(size):
                raise ValueError("its maps do not have the image's shape")
            return state
        patch, tokens = self.model.config.patch_size, state.shape[1]
        rows, columns = size[0] // patch, size[1] // patch
        while rows * columns > tokens:  # Swin merges its patches two by two
            rows, columns = -(-rows // 2), -(-columns // 2)
        if tokens - rows * columns not in (0, self._tokens_before):
            raise ValueError(f"it is not known which of its {tokens} tokens are patches")
        return state[:, -rows * columns :].transpose(1, 2).unflatten(2, (rows, columns))


def _vision_model(told: dict[str, Any], folder: Path | None) -> Any:
    kind = told.get("model_type")
    if kind not in transformers.CONFIG_MAPPING:
        raise ValueError(
            f"Transformers {transformers.__version__} has no model of the type {kind}, and code "
            "that comes with a backbone is never run"
        )
    config = transformers.CONFIG_MAPPING[kind].from_dict(_without_code(told))
    if folder is None:
        model, missing = transformers.AutoModel.from_config(config, trust_remote_code=False), []
    else:
        with _quiet():
            model, report = transformers.AutoModel.from_pretrained(
                folder,
                config=config,
                use_safetensors=True,
                trust_remote_code=False,
                output_loading_info=True,
                ignore_mismatched_sizes=True,  # to name them below
            )
        misfits = (each if isinstance(each, str) else each[0] for each in report["mismatched_keys"])
        missing = [*report["missing_keys"], *misfits]
    if hasattr(model, "vision_model"):
        model, missing = model.vision_model, [n for n in missing if n.startswith("vision_model.")]
    if getattr(model, "main_input_name", "pixel_values") != "pixel_values":
        raise ValueError(f"a {kind} is not an image model")
    refuse_missing([name for name in missing if not _UNUSED_WEIGHTS & set(name.split("."))])
    return model.float()


def _without_code(config: dict[str, Any]) -> dict[str, Any]:
    """The settings less those, such as `attn_implementation`, that can name code on the hub."""
    return {
        name: _without_code(value) if isinstance(value, dict) else value
        for name, value in config.items()
        if "_implementation" not in name and name not in ("auto_map", "quantization_config")
    }


@contextmanager
def _quiet() -> Iterator[None]:
    """Silence Transformers' long report on the weights, which the caller checks itself."""
    before = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        yield
    finally:
        transformers.logging.set_verbosity(before)
