"""The part of `harness data check` that looks at what is in each frame."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from harness import vision
from harness.data.finding import find_protocol
from harness.data.imaging.reading import read_image
from harness.errors import plugin_code
from harness.methods.dataset import Dataset
from harness.methods.extraction import Extraction
from harness.methods.samples import Fingerprint, Sample, Samples
from harness.parallel import thread_map

_COMPARED_SIDE = 256


def flawed_cut_outs(
    adapter: Dataset, samples: Sequence[Sample], contents: Mapping[Path, Fingerprint], threads: int
) -> dict[Path, str]:
    """Segment the images that a run would segment. Returns the flaw of each that is in doubt."""
    if not samples:
        return {}
    extraction = _extraction(adapter, samples, contents)
    if extraction.subject == "image":
        return {}
    paths = list({s.path for s in samples if not (s.mask and extraction.masks == "given")})

    def flaw(path: Path) -> str | None:
        pixels = read_image(
            path, max_side=extraction.max_side, frame=extraction.frame, levels=contents[path].levels
        )
        return vision.find_specimen(pixels)[1]

    flaws = zip(paths, thread_map(flaw, paths, threads), strict=True)
    return {path: own for path, own in flaws if own}


def _extraction(
    adapter: Dataset, listed: Sequence[Sample], contents: Mapping[Path, Fingerprint]
) -> Extraction:
    """How a run of these samples would prepare them."""
    # Without specimens and folds, whose faults `Samples` would refuse and the check reports.
    plain = {
        s.path: Sample(s.path, s.label, mask=s.mask if s.mask in contents else None) for s in listed
    }
    samples, name = Samples(list(plain.values()), contents), adapter.protocol_name
    with plugin_code(f"The protocol of {adapter.name}"):
        if name is None and (suited := adapter.suited_protocol(samples)):
            name = suited[0]
        extraction = find_protocol(type(adapter), name).extraction
        return extraction(samples) if callable(extraction) else extraction


def are_one_picture(paths: Sequence[Path], contents: Mapping[Path, Fingerprint]) -> bool:
    """A closer look at two images whose thumbnails are alike."""
    side = min(_COMPARED_SIDE, *(max(contents[p].width, contents[p].height) for p in paths))
    first, second = (read_image(p, max_side=side, levels=contents[p].levels) for p in paths)
    return vision.alike_everywhere(first, second)
