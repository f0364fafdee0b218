from pathlib import Path

from harness import Dataset, Listing, Protocol, Samples, hookimpl, vision
from harness.data import list_specimens, read_image
from harness.data.folds import PublisherFolds, SpecimenFolds
from harness_datasets._protocols import SINGLE_SCALE, specimen_protocols

_LOOKED_AT = 11


class OwnPhotos(Dataset):
    """Any folder of class folders, or any manifest, that --dataset names."""

    name = "own-photos"
    takes_specimen_rule = takes_manifest = takes_any_path = takes_folder_options = True
    protocols = (
        *specimen_protocols(words=1024),
        Protocol(
            "whole-image",
            "Folds by specimen; patches all over the image, which is not segmented or turned.",
            PublisherFolds(otherwise=SpecimenFolds(3)),
            SINGLE_SCALE,
        ),
    )

    def list_samples(self, root: Path) -> Listing:
        return list_specimens(root, self)

    def suited_protocol(self, samples: Samples) -> tuple[str, str]:
        turned = "so each specimen is cut out and turned (--protocol whole-image does neither)"
        if any(sample.outline for sample in samples.items):
            return "aligned", f"The animals are found in their dishes, {turned}"
        if any(sample.mask for sample in samples.items):
            return "aligned", f"There are masks, {turned}"
        # Samples are in the order of their content, so no file name decides.
        some = samples.items[:: max(1, len(samples) // _LOOKED_AT)][:_LOOKED_AT]
        small = (
            read_image(s.path, frame=160, levels=samples.contents[s.path].levels) for s in some
        )
        plain = sum(map(vision.has_plain_background, small))
        seen = f"{plain} of {len(some)} sampled images show an object on a plain background"
        if 3 * plain >= 2 * len(some):
            return "aligned", f"{seen}, {turned}"
        return "whole-image", f"{seen}, so whole images are used (--protocol aligned segments them)"


@hookimpl
def provide_datasets() -> list[type[Dataset]]:
    return [OwnPhotos]
