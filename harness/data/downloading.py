"""Downloading a publisher's file, checked against its checksum."""

import warnings
from collections.abc import Callable
from pathlib import Path

import pooch

from harness._utils.errors import HarnessError, HarnessWarning
from harness.contracts.dataset import Download
from harness.data.archives import refuse_web_page

Progress = Callable[[str, int, int | None], None]
"""Called with a file's name, the bytes so far, and its size if that is known."""


class _ProgressBar:
    """The part of tqdm's interface that pooch calls."""

    def __init__(self, name: str, progress: Progress) -> None:
        self.total, self._done, self._name, self._progress = 0, 0, name, progress

    def update(self, count: int) -> None:
        self._done += count
        self._progress(self._name, min(self._done, self.total or self._done), self.total or None)

    def reset(self) -> None:
        self._done = 0

    def close(self) -> None:
        pass


def download(item: Download, folder: Path, mirror: str | None, progress: Progress | None) -> Path:
    """The file in `folder`. A good copy that is already there is kept; a bad one never is."""
    url = f"{mirror.rstrip('/')}/{item.filename}" if mirror else item.url
    remedy = "Try again, give --mirror, or download it yourself and run `harness data import`."
    bar = _ProgressBar(item.filename, progress or (lambda *_: None))
    http = pooch.HTTPDownloader(progressbar=bar, chunk_size=1 << 16, timeout=60)

    def fetch(address: str, partial: str, owner: object) -> None:
        http(address, partial, owner)
        refuse_web_page(Path(partial), address)
        if item.checksum:
            algorithm, expected = item.checksum.split(":")
            if (actual := pooch.file_hash(partial, algorithm)) != expected.lower():
                raise HarnessError(
                    f"{address} has the wrong checksum ({algorithm} {actual}, expected "
                    f"{expected}), so it was discarded. {remedy}"
                )

    pooch.get_logger().setLevel("WARNING")
    try:
        path = Path(pooch.retrieve(url, item.checksum, item.filename, folder, downloader=fetch))
    except OSError as error:  # the errors of `requests` are OSErrors too
        response = getattr(error, "response", None)
        cause = type(error).__name__ if response is None else f"HTTP {response.status_code}"
        raise HarnessError(f"Cannot download {url}: {error.strerror or cause}. {remedy}") from error
    if item.checksum is None:
        warnings.warn(
            f"No checksum is known for {item.filename}, so it is unverified. "
            f"This copy's sha256 is {pooch.file_hash(path)}.",
            HarnessWarning,
            stacklevel=2,
        )
    return path
