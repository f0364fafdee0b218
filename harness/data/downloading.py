"""Downloading a publisher's file, checked against its checksum."""

import time
import warnings
from pathlib import Path

import pooch

from harness.data.archives import refuse_web_page
from harness.errors import HarnessError, HarnessWarning
from harness.methods.dataset import Download
from harness.methods.workspace import Progress

_PAUSES = (2, 10, 30)  # seconds before each further try
_PASSING_STATUSES = (408, 429, 500, 502, 503, 504)


class _ProgressBar:
    """The part of tqdm's interface that pooch calls."""

    def __init__(self, name: str, progress: Progress) -> None:
        self.total, self._done, self._name, self._progress = 0, 0, name, progress
        self.has_begun = False

    def update(self, count: int) -> None:
        self._done += count
        self.has_begun = True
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
        for pause in (*_PAUSES, None):
            bar.reset()
            try:
                http(address, partial, owner)
                break
            except OSError as error:
                if pause is None or not _may_pass(error, bar.has_begun):
                    raise
                message = f"{address} broke off ({_cause(error)}). Trying again in {pause} s."
                warnings.warn(message, HarnessWarning, stacklevel=2)
                time.sleep(pause)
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
        raise HarnessError(f"Cannot download {url}: {_cause(error)}. {remedy}") from error
    if item.checksum is None:
        warnings.warn(
            f"No checksum is known for {item.filename}, so it is unverified. "
            f"This copy's sha256 is {pooch.file_hash(path)}.",
            HarnessWarning,
            stacklevel=2,
        )
    return path


def _may_pass(error: OSError, has_begun: bool) -> bool:
    """Whether to try again: after a busy server or a broken connection, but not if offline."""
    if (response := getattr(error, "response", None)) is not None:
        return response.status_code in _PASSING_STATUSES
    is_of_the_network = hasattr(error, "request")  # and not of a full disk
    return is_of_the_network and has_begun


def _cause(error: OSError) -> str:
    if (response := getattr(error, "response", None)) is not None:
        return f"HTTP {response.status_code}"
    return error.strerror if isinstance(error.strerror, str) else type(error).__name__
