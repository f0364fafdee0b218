"""Telling the user how images were read, once for each kind of doubt and never file by file."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from harness.data.imaging.scales import scales_of
from harness.errors import Problem
from harness.methods.samples import Fingerprint

_SAY_THE_DEPTH = "give --bit-depth with the camera's number of bits"
# The message and the remedy of each kind. The files' details take the place of {}.
_DOUBTS = {
    "several pages": (
        "Some files have several pages or frames{}. Only the first of full size is read.",
        "If the pages are channels or a focus stack, merge them. If they are views, save each "
        "as a file.",
    ),
    "extra channels": (
        "Some files have channels that are neither colour nor transparency{}. The first three "
        "are read as red, green and blue, or the first of two as grey.",
        "If others matter, export those as an RGB image.",
    ),
    "unusable profile": (
        "The colour profile of some files cannot be applied to them, so they are read as sRGB.",
        "If their colours matter, export them as sRGB.",
    ),
    "unreadable EXIF": (
        "The EXIF tags of some files cannot be read, so they are not turned upright.",
        "If they lie on their side, turn them and save them again.",
    ),
    "not a number": (
        "Some images have pixels that are no finite number. NaN is read as black.",
        "If those lie on a specimen, fill them in.",
    ),
    "clipped": (
        "Some images have values outside the range that they are read on{}, and lose their "
        "highlights or shadows.",
        f"If that range is too narrow, {_SAY_THE_DEPTH}.",
    ),
    "faint": (
        "Some images fill under a sixteenth of the range that they are read on{}, so their "
        "scale may differ from the others'.",
        f"If they are from another camera, export all at one depth. If not, {_SAY_THE_DEPTH}.",
    ),
    "mask labels": (
        "Some masks have more than two values{}. Every label but the background counts as the "
        "specimen, and an unsure rim of 255 around numbered labels does not.",
        "If a label marks something else, such as a scale bar, erase it.",
    ),
    "shaded mask": (
        "Some masks have many shades. What is under half of the brightest is left out, and that "
        "is a large area in these.",
        "Save them as PNG, in black and white or with one value for each part.",
    ),
    "inverted mask": (
        "Some masks mark all four corners as the specimen, which is their bright or opaque part.",
        "If they mark the background, invert them.",
    ),
    "blank mask": (
        "Some masks mark nothing, so their photographs are segmented.",
        "If they should mark a specimen, export them again.",
    ),
    "mask does not fit": (
        "Some masks have another aspect ratio than their photographs{}. They are not used, and "
        "those photographs are segmented.",
        "Export each mask for the whole photograph, at any scale.",
    ),
    "mask either way": (
        "Some masks fit their photographs both before and after those are turned by their EXIF "
        "tags. They are laid on the turned photographs.",
        "If `harness data preview` shows them beside the specimen, turn the masks alike.",
    ),
}


def reading_doubts(contents: Mapping[Path, Fingerprint]) -> Iterator[Problem]:
    """A `Problem` for each kind of thing that is doubtful about files that can be read."""
    by_kind: dict[str, dict[Path, str]] = defaultdict(dict)
    for path, each in contents.items():
        for kind, detail in each.doubts:
            by_kind[kind][path] = detail
    for kind, (message, remedy) in _DOUBTS.items():
        if files := by_kind.get(kind):
            details = sorted(set(filter(None, files.values())))
            listed = "; ".join([*details[:3], "..."] if len(details) > 3 else details)
            yield Problem(
                kind, message.format(f" ({listed})" if details else ""), remedy, sorted(files)
            )
    counts = Counter(each.scale for each in contents.values() if each.scale)
    if len(counts) > 1:
        usual = max(sorted(counts), key=counts.__getitem__)
        yield Problem(
            "scales differ",
            f"Some images are read on another scale than those stored as {usual}, so their "
            "brightness may not be comparable.",
            "Export all images in one way, above all if the classes differ in it.",
            sorted(path for path, each in contents.items() if each.scale not in ("", usual)),
        )


def with_scale_summary(layout: str, contents: Mapping[Path, Fingerprint]) -> str:
    """A listing's `layout`, followed by the `scale_summary` if there is one."""
    summary = scale_summary(contents)
    return f"{layout or 'the published layout'}. {summary}" if summary else layout


def scale_summary(contents: Mapping[Path, Fingerprint]) -> str:
    """A sentence, without its full stop, on the scales that were decided. Empty if none was."""
    counts = Counter(each.scale for each in contents.values())
    parts = []
    for name, (black, white) in scales_of(contents).items():
        values = white - black + 1
        bits = int(values).bit_length() - 1
        depth = f"as {bits}-bit, " if name != "float" and values == 2**bits else ""
        images = "1 image" if counts[name] == 1 else f"{counts[name]} images"
        parts.append(f"{images} of {name} {depth}from {black:g} (black) to {white:g} (white)")
    return f"Read {'; '.join(parts)}" if parts else ""
