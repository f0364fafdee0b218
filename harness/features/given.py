"""A task's descriptors that the dataset supplies."""

from collections.abc import Sequence
from pathlib import Path

from harness._utils.errors import HarnessError
from harness.data.decoding import image_size
from harness.data.given_descriptors import Form, form_of, read_descriptors
from harness.features.files import ImageFile
from harness.features.preparing import refuse_if_changed
from harness.methods.detection import Detector
from harness.methods.workspace import Workspace
from harness.state.versions import routine_versions
from harness.vision.descriptors import Descriptors


def given_file(file: ImageFile, detector: Detector) -> tuple[str, str]:
    """The path and the digest of an image's descriptors."""
    if detector.name not in (held := file.descriptors or {}):
        raise HarnessError(
            f"The dataset supplies no descriptors {detector.name!r} for {file.path}; it has: "
            f"{', '.join(held) or 'none'}. Set detectors to those, or to [grid]."
        )
    path, digest = held[detector.name]
    return path, digest


def given_form(files: Sequence[ImageFile], detector: Detector, workspace: Workspace) -> Form:
    paths = {digest: Path(path) for path, digest in (given_file(f, detector) for f in files)}
    key = ["form", routine_versions("given"), sorted(paths)]
    return workspace.cached("given", key, lambda: form_of(paths.values()), shared=True)


def as_given(file: ImageFile, detector: Detector, form: Form | None = None) -> Descriptors:
    path, expected = given_file(file, detector)
    has_image = all(file.path != other for other, _ in (file.descriptors or {}).values())
    found = read_descriptors(Path(path), image_size(Path(file.path)) if has_image else None, form)
    refuse_if_changed(path, expected)
    return found
