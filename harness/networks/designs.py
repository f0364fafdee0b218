"""A backbone's settings: as its files state them, and as its library acts on them."""

import json
from pathlib import Path
from typing import Any, TypedDict

import numpy as np

from harness.networks.files import OPEN_CLIP, PROCESSORS, files_in

_IMAGENET = {"image_mean": (0.485, 0.456, 0.406), "image_std": (0.229, 0.224, 0.225)}
_CLIP = {"mean": (0.48145466, 0.4578275, 0.40821073), "std": (0.26862954, 0.26130258, 0.27577711)}
_CLIP_VIT: dict[str, Any] = {"layers": 12, "width": 768, "head_width": 64, "mlp_ratio": 4.0}
_CLIP_VIT |= {"patch_size": 16, "image_size": 224, "patch_dropout": 0.0, "output_tokens": False}
_CONVOLUTIONAL = ("convnext", "mobilevit")  # whose `patch_size` fixes no size


class Design(TypedDict):
    """All that it takes to build a backbone without its weights: its two files of settings."""

    config: dict[str, Any]
    preprocessor: dict[str, Any]


def stated_design(folder: Path) -> Design:
    def read(name: str) -> dict[str, Any]:
        return dict(json.loads((folder / name).read_bytes())) if (folder / name).is_file() else {}

    if OPEN_CLIP in files_in(folder):
        return Design(config=_for_timm(read(OPEN_CLIP)), preprocessor={})
    return Design(config=read("config.json"), preprocessor=read(PROCESSORS[0]))


def _for_timm(open_clip: dict[str, Any]) -> dict[str, Any]:
    """Its image tower as a timm model. open_clip itself would build and fetch the text tower."""
    model, told = open_clip["model_cfg"], _CLIP | open_clip.get("preprocess_cfg", {})
    tower = _CLIP_VIT | model["vision_cfg"]
    if architecture := tower.get("timm_model_name"):
        arguments = tower.get("timm_model_kwargs") or {}
    elif unknown := [name for name in tower if name not in _CLIP_VIT and tower[name]]:
        raise ValueError(f"open_clip's setting {unknown[0]} is not supported")
    elif isinstance(tower["layers"], list):
        raise ValueError("open_clip's own ResNets are not supported")
    else:
        architecture = "vit_base_patch16_clip_224"
        arguments = {
            "img_size": tower["image_size"],
            "patch_size": tower["patch_size"],
            "embed_dim": tower["width"],
            "depth": tower["layers"],
            "num_heads": tower["width"] // tower["head_width"],
            "mlp_ratio": tower["mlp_ratio"],
            "act_layer": "quick_gelu" if model.get("quick_gelu") else "gelu",
        }
    size = np.broadcast_to(tower["image_size"], 2).tolist()
    told |= {"input_size": [3, *size], "crop_mode": told.get("resize_mode")}
    headless = arguments | {"num_classes": 0}
    return {"architecture": architecture, "model_args": headless, "pretrained_cfg": told}


def normalisation(told: dict[str, Any]) -> list[Any]:
    """The mean and the deviation that a Transformers model's preprocessor states."""
    if not told.get("do_normalize", True):
        return [(0, 0, 0), (1, 1, 1)]
    return [told.get(name) or usual for name, usual in _IMAGENET.items()]


def implied_settings(design: Design, folder: Path) -> dict[str, Any]:
    """What its library does to a picture, where that differs from what `design` states."""
    config, told = design["config"], design["preprocessor"]
    if "architecture" in config:
        own = config.get("pretrained_cfg", config)
        is_cropped = own.get("fixed_input_size", True) and own.get("crop_mode") != "squash"
        return {"keeps_proportions": True} if is_cropped else {}
    kind = str(config.get("model_type"))
    implied: dict[str, Any] = {"takes_any_size": True} if kind.startswith(_CONVOLUTIONAL) else {}
    # DINO's files state everything, which spares it a slow import and the need for torchvision.
    if kind.startswith("dinov") or config.get("num_channels", 3) != 3:
        return implied
    if not {*PROCESSORS} & {*files_in(folder)} or not (tried := _tried(kind, folder)):
        return implied
    mean, deviation, flips, keeps_proportions = tried
    stated = [np.broadcast_to(each, 3) for each in normalisation(told)]
    if not np.allclose([mean, deviation], stated, atol=1e-4):
        implied |= {"do_normalize": True, "image_mean": mean, "image_std": deviation}
    if flips != bool(told.get("do_flip_channel_order")):
        implied["do_flip_channel_order"] = flips
    if keeps_proportions and {"patch_size", "vision_config"} & {*config}:
        implied["keeps_proportions"] = True
    return implied


def _tried(kind: str, folder: Path) -> tuple[list[float], list[float], bool, bool] | None:
    """Each processor has defaults of its own, so it is shown a black, a white and a red square."""
    from transformers import ImageProcessingMixin
    from transformers.models.auto import image_processing_auto as auto

    told, _ = ImageProcessingMixin.get_image_processor_dict(folder)
    is_named = "image_processor_type" in told or "feature_extractor_type" in told
    if not is_named and kind not in auto.IMAGE_PROCESSOR_MAPPING_NAMES:
        return None
    processor = auto.AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
    pictures = np.zeros((3, 64, 256, 3), np.uint8)
    pictures[1, 16:48, 112:144] = pictures[2, 16:48, 112:144, 0] = 255
    shown = processor(list(pictures), return_tensors="pt")["pixel_values"].double().numpy()
    black, white, red = shown[:, :, shown.shape[2] // 2, shown.shape[3] // 2]
    flips = bool(red[0] < red[2])
    square = shown[1, 0] > 0.9 * white[0] + 0.1 * black[0]
    keeps_proportions = bool(square.any(axis=1).sum() < 2 * square.any(axis=0).sum())
    mean, deviation = np.round([-black, np.ones(3)] / (white - black), 5)[:, :: -1 if flips else 1]
    return mean.tolist(), deviation.tolist(), flips, keeps_proportions
