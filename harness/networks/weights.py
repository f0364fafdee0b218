"""Finding a backbone's files, in a folder or on the Hugging Face hub."""

import json
from collections.abc import Iterable
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypedDict

from harness.data.fingerprints import content_digest
from harness.digests import digest
from harness.errors import MethodError

INSTALL = "specimen-harness[networks]"
_FILES = ["config.json", "preprocessor_config.json", "*.safetensors", "*.safetensors.index.json"]


class Design(TypedDict):
    """All that it takes to build a backbone without its weights: its two files of settings."""

    config: dict[str, Any]
    preprocessor: dict[str, Any]


def folder_digest(name: str) -> str | None:
    """What the network in this folder is, wherever it lies. None if it is no folder."""
    folder = Path(name).expanduser()
    files = sorted(file for pattern in _FILES for file in folder.glob(pattern))
    return digest([content_digest(file) for file in files]) if folder.is_dir() else None


def backbone_identity(name: str) -> str:
    """What a run's id holds of a backbone. It needs no download."""
    return folder_digest(name) or name


@cache
def weights_of(name: str) -> tuple[Path, str]:
    """Its folder and its digest. It is downloaded once, and never updated after that."""
    folder = Path(name).expanduser()
    if not folder.is_dir():
        folder = _downloaded(name)
    if not _is_whole(folder):
        raise MethodError(
            f"Cannot get the backbone {name}: it has no config.json and .safetensors weights. "
            "Other formats can run code, and are not read: convert it, or choose another backbone."
        )
    return folder, folder_digest(str(folder)) or ""


def refuse_other_weights(name: str, expected_digest: str) -> None:
    if weights_of(name)[1] != expected_digest:
        raise MethodError(
            f"The weights of {name} are not those that this model was trained on. "
            "Put those back, or train it again."
        )


def design_of(name: str) -> Design:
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
    """The sentence that says what to install, if anything."""
    missing = ", ".join(module for module in modules if not find_spec(module))
    return f"It needs {missing}: run `pip install '{INSTALL}'`." if missing else None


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
