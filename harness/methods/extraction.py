"""The settings and stages that turn an image file into pixels and descriptors."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal

from pydantic import Field

from harness.errors import HarnessError
from harness.methods.parameters import Parameter, Parameterised
from harness.methods.stages import Stage

Pixels = Annotated[int, Field(ge=16, le=16384)]


class Extraction(Parameterised):
    """How images are prepared and described. A protocol sets this for all its methods."""

    max_side: Annotated[Pixels | None, "Shrink images whose long side is longer."] = None
    frame: Annotated[Pixels | None, "Scale every image, up or down, to this long side."] = None
    subject: Annotated[
        Literal["image", "specimen", "aligned"],
        "Describe the whole image, the specimen as photographed, or the specimen turned.",
    ] = "image"
    masks: Annotated[
        Literal["given", "segment"], "Use the dataset's masks where it has them, or always segment."
    ] = "given"
    blank_background: Annotated[bool, "Paint all that is outside the mask plain grey."] = False
    patches: Annotated[
        tuple[Annotated[int, Field(ge=4, le=1024)], ...], Field(min_length=1), "Patch widths."
    ] = (16,)
    step: Annotated[int, Field(ge=1, le=1024), "Pixels between patches."] = 4
    min_contrast: Annotated[float, Field(ge=0), "A patch with less gradient than this is weak."] = (
        2.0
    )
    weak_patches: Annotated[
        Literal["drop", "keep"], "Drop them (McCann), or keep them unnormalised (Lazebnik)."
    ] = "drop"
    detectors: Annotated[
        tuple[str, ...], Field(min_length=1), "grid, given, or detectors of `harness stages`."
    ] = ("grid",)
    descriptor: Annotated[
        str | Annotated[tuple[str, ...], Field(min_length=1)],
        Field(title="the name of a descriptor, or a [list] of them"),
        "What describes a patch. See `harness stages`.",
    ] = "sift"
    halvings: Annotated[
        int, Field(ge=0, le=8), "Describe the grid's patches after halving the resolution so often."
    ] = 0

    def check_parameters(self) -> None:
        if self.blank_background and self.subject == "image":
            raise HarnessError(
                "blank_background needs masks, and this protocol takes whole images. "
                "Add --set subject=specimen."
            )
        factor = 2**self.halvings
        if self.halvings and self.detectors != ("grid",):
            raise HarnessError("halvings works on the grid alone. Set detectors=[grid].")
        if self.halvings and (self.step % factor or any(p % (4 * factor) for p in self.patches)):
            raise HarnessError(
                f"halvings={self.halvings} needs patches that are multiples of {4 * factor} and a "
                f"step that is a multiple of {factor}. Lower halvings, or raise patches and step."
            )

    def idle_parameters(self) -> dict[str, str]:
        idle = {"masks": "subject=image takes no masks"} if self.subject == "image" else {}
        if GRID not in self.detectors:
            of_the_grid = {"patches", "step", "min_contrast", "weak_patches"} - self.of_pixels
            return idle | dict.fromkeys(of_the_grid, "the grid is not among the detectors")
        return idle if self.min_contrast else idle | {"weak_patches": "min_contrast is 0"}

    @property
    def of_pixels(self) -> set[str]:
        """The settings that bear on the pixels. The widest patch sets a cut-out's margin."""
        margin = ["patches"] if self.subject != "image" else []
        return {"max_side", "frame", "subject", "masks", "blank_background", *margin}

    @property
    def key(self) -> dict[str, Any]:
        """The values that differ from the defaults, which run ids and cache keys hold.

        A new setting therefore outdates nothing, and these defaults must never change.
        """
        plain = Extraction().params
        return {name: value for name, value in self.params.items() if value != plain[name]}


def own_descriptor(declared: Container[str]) -> bool:
    """Whether a method has a parameter `descriptor` of its own. It then reads plain SIFT."""
    return "descriptor" in declared


GRID = "grid"
GIVEN = "given"
"""A dataset's precomputed descriptors: `given`, or `given:NAME` where it has several kinds."""
FEATURE_KINDS = ("detector", "descriptor")
"""The kinds of stage that the harness runs for every method."""


@dataclass(frozen=True)
class Describer:
    """A descriptor stage, with the values of its parameters and the device that it may use."""

    stage: Stage
    values: dict[str, Any] = field(default_factory=dict)
    device: str = "cpu"

    @property
    def params(self) -> dict[str, Any]:
        """Its values as JSON, under the names that a run stores."""
        return _as_json(self.stage, self.values)

    @property
    def digests(self) -> dict[str, Any]:
        """What stands for those of `params` that name files."""
        return _digests(self.stage, self.values)


@dataclass(frozen=True)
class Detector:
    """`stage` is None for the grid and for given descriptors. `values` has its parameters.

    Each of `describers` describes what it finds, unless it finds descriptors.
    """

    name: str
    stage: Stage | None = None
    values: dict[str, Any] = field(default_factory=dict)
    describers: Sequence[Describer] = ()

    @property
    def is_given(self) -> bool:
        return self.name.partition(":")[0] == GIVEN

    @property
    def params(self) -> dict[str, Any]:
        """Its values as JSON, under the names that `--set` takes."""
        return _as_json(self.stage, self.values) if self.stage else {}

    @property
    def digests(self) -> dict[str, Any]:
        """What stands for those of `params` that name files."""
        return _digests(self.stage, self.values) if self.stage else {}


def detector_parameters(stage: Stage) -> dict[str, Parameter]:
    """Those of a detector or a descriptor, by their own names.

    `--set` puts the stage's name first, because several run together.
    """
    prefix = stage.name.replace("-", "_")
    return {name: replace(p, name=f"{prefix}_{name}") for name, p in stage.parameters.items()}


def stage_params(detectors: Sequence[Detector]) -> dict[str, Any]:
    """The values of the detectors and their describers, as JSON."""
    return {name: own for each in _parts(detectors) for name, own in each.params.items()}


def stage_digests(detectors: Sequence[Detector]) -> dict[str, Any]:
    """What stands for those of `stage_params` that name files."""
    return {name: own for each in _parts(detectors) for name, own in each.digests.items()}


def descriptor_params(extraction: Extraction, detectors: Sequence[Detector]) -> dict[str, Any]:
    """The descriptor settings, and the values of the detector and descriptor stages, as JSON."""
    names = [each.name for each in detectors]
    return extraction.params | {"detectors": names} | stage_params(detectors)


def _parts(detectors: Sequence[Detector]) -> list[Detector | Describer]:
    return [*detectors, *(each for detector in detectors for each in detector.describers)]


def _as_json(stage: Stage, values: dict[str, Any]) -> dict[str, Any]:
    return {p.name: p.as_json(values[own]) for own, p in detector_parameters(stage).items()}


def _digests(stage: Stage, values: dict[str, Any]) -> dict[str, Any]:
    stated = stage.identity(values) if stage.identity else {}
    found = {
        p.name: stated[own] if own in stated else p.content_digest(values[own])
        for own, p in detector_parameters(stage).items()
    }
    return {name: own for name, own in found.items() if own}
