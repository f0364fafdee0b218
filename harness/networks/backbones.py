"""What every backbone offers, and how those of timm and of Transformers come to offer it."""

import platform
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from importlib.util import find_spec
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.backends import mkldnn

from harness.arrays import Bytes
from harness.errors import FileError
from harness.networks.designs import normalisation
from harness.text import some

_UNUSED_WEIGHTS = {"pooler", "mask_token"}  # a classifier's checkpoint rightly lacks these
_USUAL_TOKENS = 256
_recording = threading.Lock()


class Features(NamedTuple):
    """What a backbone makes of a batch.

    Attributes:
        maps: (images, channels, rows, columns) for each layer, from the first to the last.
        whole: (images, channels): the class token, or without one the mean of the last map.
    """

    maps: list[Tensor]
    whole: Tensor


class Backbone(nn.Module):  # type: ignore[misc]
    """An image network without its classifier. Call it on (images, 3, height, width), RGB, 0 to 1.

    Attributes:
        input_size: the height and width that it was trained at.
        is_fixed: whether it takes no other size.
        pads: whether it is fixed, but was trained on pictures in their own proportions. It then
            takes smaller ones, and pads them itself.
        channels: those of each layer's map.
        stride: the pixels from one cell of the last map to the next.
        has_class_token: whether `Features.whole` is one.
    """

    channels: list[int]
    stride: int
    has_class_token = False

    def __init__(
        self,
        model: nn.Module,
        *,
        mean: Sequence[float],
        deviation: Sequence[float],
        input_channels: int,
        input_size: tuple[int, int],
        is_fixed: bool,
        keeps_proportions: bool = False,
    ) -> None:
        super().__init__()
        if input_channels not in (1, 3):
            raise ValueError(f"it takes images of {input_channels} channels, not grey or RGB ones")
        self.model, self.input_size, self.is_fixed = model, input_size, is_fixed
        self.pads = is_fixed and keeps_proportions
        self._takes_grey = input_channels == 1
        for name, values in (("mean", mean), ("deviation", deviation)):
            tensor = torch.tensor(values, dtype=torch.float32).reshape(-1, 1, 1)[:input_channels]
            self.register_buffer(name, tensor, persistent=False)

    def forward(self, pixels: Tensor) -> Features:
        if self._takes_grey:
            luma = pixels.new_tensor([0.299, 0.587, 0.114]).reshape(3, 1, 1)
            pixels = (pixels * luma).sum(dim=1, keepdim=True)
        normalised = (pixels - self.mean) / self.deviation
        if self.pads and pixels.shape[2:] != self.input_size:
            return self._padded_features(normalised)
        return self.features(normalised)

    def _padded_features(self, normalised: Tensor) -> Features:
        """The maps cover the picture alone."""
        (height, width), (rows, columns) = normalised.shape[2:], self.input_size
        top, left = (n // self.stride // 2 * self.stride for n in (rows - height, columns - width))
        margins = left, columns - width - left, top, rows - height - top
        maps, whole = self.features(nn.functional.pad(normalised, margins, mode="replicate"))

        def inside(start: int, length: int, scale: float) -> slice:
            return slice(round(start * scale), round((start + length) * scale))

        scales = [(each.shape[2] / rows, each.shape[3] / columns) for each in maps]
        cuts = [(..., inside(top, height, y), inside(left, width, x)) for y, x in scales]
        return Features([each[cut] for each, cut in zip(maps, cuts, strict=True)], whole)

    def features(self, normalised: Tensor) -> Features:
        raise NotImplementedError

    def size_for(self, height: float, width: float) -> tuple[int, int]:
        """The nearest height and width that it takes."""
        if self.is_fixed and not self.pads:
            return self.input_size
        scale = min(self.input_size[0] / height, self.input_size[1] / width) if self.pads else 1
        rows, columns = (max(1, round(scale * n / self.stride)) for n in (height, width))
        return rows * self.stride, columns * self.stride

    def check_side(self, side: int, default: int) -> None:
        """Refuse a setting that could have no effect."""
        if self.is_fixed and side not in (default, own := max(self.input_size)):
            raise FileError(f"This backbone takes a side of {own} only. Leave side={side} out.")

    def measure(self) -> None:
        """Learn the channels and the stride from a trial, which also shows that it reads images."""
        self.eval()
        with torch.no_grad():
            maps = self(torch.zeros(1, 3, *self.input_size)).maps
        self.channels = [each.shape[1] for each in maps]
        self.stride = round(self.input_size[1] / maps[-1].shape[3])


def _refuse_missing(missing: Sequence[str]) -> None:
    if missing:
        raise ValueError(f"its weights do not fit it, and lack {some(sorted(missing), 3)}")


class TimmBackbone(Backbone):
    """Without a `folder`, its weights are random."""

    def __init__(self, design: Mapping[str, Any], folder: Path | None) -> None:
        from safetensors.torch import load_file
        from timm.models.vision_transformer import checkpoint_filter_fn

        config = design["config"]
        told = config.get("pretrained_cfg", config)  # older files keep it all at the top
        model = _built(config, told)
        if folder:
            weights = load_file(_weights_file(folder))
            if "visual.class_embedding" in weights:  # open_clip's own ViT
                weights = checkpoint_filter_fn(weights, model)
            weights = {name.removeprefix("visual.trunk."): each for name, each in weights.items()}
            missing = model.load_state_dict(weights, strict=False).missing_keys
            head = model.pretrained_cfg.get("classifier") or ()
            _refuse_missing([name for name in missing if not name.startswith(head)])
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
            keeps_proportions=design["preprocessor"].get("keeps_proportions", False),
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
    import timm  # either library may be missing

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


class TransformersBackbone(Backbone):
    """Without a `folder`, its weights are random."""

    def __init__(self, design: Mapping[str, Any], folder: Path | None) -> None:
        model, told = _vision_model(design["config"], folder), design["preprocessor"]
        config, (mean, deviation) = model.config, normalisation(told)
        has_patches = hasattr(config, "patch_size") and not told.get("takes_any_size")
        size = getattr(config, "image_size", 224)
        super().__init__(
            model,
            mean=mean,
            deviation=deviation,
            input_channels=getattr(config, "num_channels", 3),
            input_size=(size, size) if isinstance(size, int) else (size[0], size[1]),
            is_fixed=has_patches and "dino" not in config.model_type,
            keeps_proportions=told.get("keeps_proportions", False),
        )
        self._takes_bgr = bool(told.get("do_flip_channel_order"))
        self._masks_patches = config.model_type == "vit_mae"
        if self._masks_patches:
            model.config.mask_ratio = model.embeddings.config.mask_ratio = 0.0
        registers = getattr(config, "num_register_tokens", 0)
        self._tokens_before = 2 if config.model_type == "deit" else 1 + registers
        # Transformers 4.57 records a call's layers by patching the model, which threads share.
        records = "hidden_states" in (getattr(model, "_can_record_outputs", None) or {})
        self._takes_turns = records and not find_spec("transformers.utils.output_capturing")

    def features(self, normalised: Tensor) -> Features:
        more, size = {}, (normalised.shape[2], normalised.shape[3])
        if self._masks_patches:  # it sorts the patches by noise, even when it masks none
            order = torch.arange(self.model.embeddings.patch_embeddings.num_patches)
            more["noise"] = order.to(normalised.device).expand(len(normalised), -1)
        pixels = normalised.flip(1) if self._takes_bgr else normalised
        with _recording if self._takes_turns else nullcontext():
            output = self.model(pixel_values=pixels, output_hidden_states=True, **more)
        last, states = output.last_hidden_state, output.hidden_states
        if states is None:  # SigLIP's image part, in Transformers 4.57
            layers, first = self.model.encoder.layers, self.model.embeddings(pixels)
            states = list(accumulate(layers, lambda x, layer: layer(x, None), initial=first))
        if self.model.config.model_type == "dinov3_convnext":  # tokens: the mean, then the last map
            *maps, unnormed = states[-len(self.model.config.depths) :]
            return Features([*maps, last[:, 1:].mT.reshape(unnormed.shape)], last[:, 0])
        # The first hidden state is only the embedding, and the last lacks the final norm.
        maps = [self._as_map(state, size) for state in (*states[1:-1], last)]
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
    import transformers  # either library may be missing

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
    _refuse_missing([name for name in missing if not _UNUSED_WEIGHTS & set(name.split("."))])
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
    import transformers

    before = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        yield
    finally:
        transformers.logging.set_verbosity(before)


def as_batch(pixels: Bytes, device: str) -> Tensor:
    """(images, height, width, 3) as a network takes them. The channels stay last in memory."""
    batch = torch.from_numpy(pixels).to(device).permute(0, 3, 1, 2).float() / 255
    return batch.contiguous() if device == "mps" else batch


def pack_linear_layers(network: nn.Module) -> None:
    """Hand a frozen network's linear layers to oneDNN, on an x86 processor.

    PyTorch gives them to MKL, which takes twice as long on AMD's processors.
    """
    if platform.machine().lower() not in ("x86_64", "amd64") or not mkldnn.is_available():
        return
    for layer in network.modules():
        if type(layer) is nn.Linear:
            packed = torch.ops.mkldnn._reorder_linear_weight(layer.weight, _USUAL_TOKENS)
            layer.forward = partial(_packed_linear, layer, packed)


def _packed_linear(layer: nn.Linear, packed: Tensor, values: Tensor) -> Tensor:
    if values.requires_grad:  # oneDNN's has no gradient
        return nn.functional.linear(values, layer.weight, layer.bias)
    rows = values.flatten(0, -2)
    count = len(rows)
    if spare := _rounded_up(count) - count:
        rows = torch.cat([rows, rows.new_zeros(spare, rows.shape[1])])
    products = torch.ops.mkldnn._linear_pointwise(rows, packed, layer.bias, "none", [], "")
    return products[:count].unflatten(0, values.shape[:-1])


def _rounded_up(count: int) -> int:
    """To four binary digits. oneDNN keeps code of nearly a megabyte for each size that it meets."""
    return count + -count % (1 << max(count.bit_length() - 4, 0))


def on_device(network: nn.Module, device: str) -> nn.Module:
    """Apple's GPU gets batch norm's gradients wrong where the channels are last in memory."""
    layout = torch.contiguous_format if device == "mps" else torch.preserve_format
    return network.to(device, memory_format=layout)


_exact_users = 0
_exact_flags, _exact_lock = ExitStack(), threading.Lock()


@contextmanager
def exact_kernels() -> Iterator[None]:
    """On a GPU: the same kernels every time, in full precision unless autocast lowers it.

    The flags are the whole process's, so the first thread sets them and the last restores them.
    """
    global _exact_users
    with _exact_lock:
        if not _exact_users:
            exact = {
                "enabled": True,
                "benchmark": False,
                "deterministic": True,
                "allow_tf32": False,
            }
            _exact_flags.enter_context(torch.backends.cudnn.flags(**exact))
        _exact_users += 1
    try:
        yield
    finally:
        with _exact_lock:
            _exact_users -= 1
            if not _exact_users:
                _exact_flags.close()
