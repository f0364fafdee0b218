"""Backbones of the timm library."""

from pathlib import Path
from typing import Any

import timm
from safetensors.torch import load_file
from torch import Tensor

from harness.networks.backbone import Backbone, Features, refuse_missing
from harness.networks.weights import Design


class TimmBackbone(Backbone):
    """Without a `folder`, its weights are random."""

    def __init__(self, design: Design, folder: Path | None) -> None:
        config = design["config"]
        told = config.get("pretrained_cfg", config)  # older files keep it all at the top
        model = _built(config, told)
        if folder:
            weights = load_file(_weights_file(folder))
            missing = model.load_state_dict(weights, strict=False).missing_keys
            head = model.pretrained_cfg.get("classifier") or ()
            refuse_missing([name for name in missing if not name.startswith(head)])
        model.reset_classifier(0)
        settings = {**model.pretrained_cfg, **told}
        input_channels, height, width = settings["input_size"]
        adapts = getattr(model, "dynamic_img_size", False)
        super().__init__(
            model,
            mean=settings["mean"],
            deviation=settings["std"],
            input_channels=input_channels,
            input_size=(height, width),
            is_fixed=bool(settings.get("fixed_input_size")) and not adapts,
        )
        self.has_class_token = getattr(model, "cls_token", None) is not None

    def features(self, normalised: Tensor) -> Features:
        if hasattr(self.model, "forward_intermediates"):
            last, maps = self.model.forward_intermediates(normalised, norm=True, output_fmt="NCHW")
        else:
            last = self.model.forward_features(normalised)
            maps = [last]
        if any(each.ndim != 4 for each in maps):
            raise ValueError("timm does not lay out its tokens as a map")
        is_token = self.has_class_token and last.ndim == 3
        return Features(list(maps), last[:, 0] if is_token else maps[-1].mean(dim=(2, 3)))


def _built(config: dict[str, Any], told: dict[str, Any]) -> Any:
    architecture = config["architecture"]
    if architecture not in timm.list_models():  # timm would take other names as places to load from
        raise ValueError(f"timm {timm.__version__} has no architecture {architecture}")
    sizes = {name: config[name] for name in ("num_classes",) if name in config}
    if "input_size" in told:
        sizes["in_chans"] = told["input_size"][0]
    arguments = sizes | config.get("model_args", {})
    arguments |= {"pretrained": False, "checkpoint_path": ""}
    overlay = {name: told[name] for name in ("input_size", "fixed_input_size") if name in told}

    def build(**more: Any) -> Any:
        return timm.create_model(architecture, pretrained_cfg_overlay=overlay, **arguments | more)

    model = build()
    return build(dynamic_img_size=True) if hasattr(model, "dynamic_img_size") else model


def _weights_file(folder: Path) -> Path:
    usual = folder / "model.safetensors"
    files = [usual] if usual.is_file() else list(folder.glob("*.safetensors"))
    if len(files) > 1:
        raise ValueError("it has several .safetensors files, and none is model.safetensors")
    return files[0]
