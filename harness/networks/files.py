"""Which files make a backbone, whether they are whole, and getting them from the hub."""

import re
from collections.abc import Collection
from contextlib import suppress
from fnmatch import fnmatch
from functools import cache
from pathlib import Path

from harness.digests import digest, tree_digest
from harness.errors import MethodError

OPEN_CLIP = "open_clip_config.json"
PROCESSORS = ("preprocessor_config.json", "processor_config.json")
_SETTINGS = ("config.json", *PROCESSORS, "*.safetensors.index.json")


def weights_of(name: str) -> tuple[Path, str]:
    """Find a backbone's files. They are downloaded if the hub's cache does not hold them whole.

    Args:
        name: as for `load_backbone`.

    Returns:
        Their folder, and a digest of their content.
    """
    folder = Path(name).expanduser()
    if not folder.is_dir():
        folder = _snapshot(name)
    if flaw := _flaw(folder):
        raise MethodError(f"Cannot get the backbone {name}: {flaw}")
    return folder, digest([tree_digest(folder / file) for file in files_in(folder)])


def files_in(folder: Path) -> list[str]:
    return _needed([file.name for file in folder.iterdir() if file.is_file()])


def _needed(names: Collection[str]) -> list[str]:
    """A model that comes in open_clip's form and in another is read in the other."""
    has_other = any(fnmatch(name, "model.safetensors*") for name in names)
    patterns = [
        "*.safetensors",
        *([OPEN_CLIP] if OPEN_CLIP in names and not has_other else _SETTINGS),
    ]
    return sorted(n for n in names if "/" not in n and any(fnmatch(n, p) for p in patterns))


def _flaw(folder: Path) -> str | None:
    names = files_in(folder)
    weights = [name for name in names if name.endswith(".safetensors")]
    if not weights or not {"config.json", OPEN_CLIP} & set(names):
        return (
            "it has no config.json and .safetensors weights. Other formats can run code, and are "
            "not read: convert it as the manual's page on networks shows, or choose another."
        )
    parts = max((int(n) for name in weights for n in re.findall(r"-of-(\d+)\.", name)), default=0)
    if parts and (len(weights) < parts or not any(folder.glob("*.safetensors.index.json"))):
        return (
            f"its weights come in {parts} files and an index, and some are missing. Get it again."
        )
    cut = next((name for name in weights if _is_cut(folder / name)), None)
    return cut and f"{cut} is cut short or damaged. Get it again."


def _is_cut(file: Path) -> bool:
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(file, "numpy"):  # it checks the file's length against its header
            return False
    except SafetensorError:
        return True


@cache
def _snapshot(name: str) -> Path:
    repo, _, revision = name.removeprefix("hf-hub:").partition("@")
    try:
        return _cached(repo, revision or None) or _download(repo, revision or None)
    except ImportError:
        raise
    except Exception as error:  # the hub's client raises many kinds
        raise MethodError(f"Cannot get the backbone {name}: {_advice(error, repo)}") from None


def _cached(repo: str, revision: str | None) -> Path | None:
    """Other programs share this cache, and leave in it only the files that they needed."""
    from huggingface_hub import try_to_load_from_cache

    # Each is a path, a mark that the model has no such file, or None if nobody has asked.
    config, open_clip, *processors = (
        try_to_load_from_cache(repo, file, revision=revision)
        for file in ("config.json", OPEN_CLIP, *PROCESSORS)
    )
    path = next((Path(each) for each in (config, open_clip) if isinstance(each, str)), None)
    if not path or _flaw(path.parent):
        return None
    has_processor = all(processors) or any(isinstance(each, str) for each in processors)
    needs_none = OPEN_CLIP in files_in(path.parent) or b'"architecture"' in path.read_bytes()
    return path.parent if has_processor or needs_none else None


def _download(repo: str, revision: str | None) -> Path:
    """File by file, since `snapshot_download` needs a listing that some mirrors do not serve."""
    from huggingface_hub import constants, hf_hub_download, model_info
    from huggingface_hub.utils import EntryNotFoundError, disable_progress_bars

    disable_progress_bars()
    listing = model_info(repo, revision=revision, timeout=constants.HF_HUB_ETAG_TIMEOUT)
    names = _needed([each.rfilename for each in listing.siblings or ()])
    for name in names or ["config.json"]:
        file = Path(hf_hub_download(repo, name, revision=revision))
        if file.suffix == ".safetensors" and _is_cut(file):
            hf_hub_download(repo, name, revision=revision, force_download=True)
    if not _flaw(file.parent) and not _cached(repo, revision):
        for name in PROCESSORS:  # so that the cache marks them as absent
            with suppress(EntryNotFoundError):
                hf_hub_download(repo, name, revision=revision)
    return file.parent


def _advice(error: BaseException, repo: str) -> str:
    from huggingface_hub import utils as hub

    if isinstance(error, hub.LocalEntryNotFoundError):
        error = error.__cause__ or error
    status = getattr(getattr(error, "response", None), "status_code", 0)
    sign_in = "set HF_TOKEN to a token of your account"
    if isinstance(error, hub.GatedRepoError):
        return f"it is gated. Accept its terms at https://huggingface.co/{repo}, and {sign_in}."
    if isinstance(error, hub.RevisionNotFoundError):
        return "the model has no such revision. Give a branch, a tag or a commit after the @."
    if isinstance(error, hub.RepositoryNotFoundError | hub.HFValidationError) or status == 404:
        return (
            "there is no such folder, and no such model on the hub. Check the name, such as "
            f"timm/resnet18.a1_in1k. For a private model, {sign_in}."
        )
    if status == 429 or status >= 500:
        return f"the hub is busy or down (HTTP {status}). Try again later."
    remedy = "Check HF_TOKEN and any proxy" if status else "Check the connection and run it again"
    cause = str(error).strip().split("\n")[0].rstrip(".")
    return f"{cause}. {remedy}, or give a folder with --set backbone=FOLDER."
