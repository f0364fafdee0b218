"""The settings that turn an image file into pixels and descriptors."""

from collections.abc import Container
from typing import Annotated, Any, Literal

from pydantic import Field

from harness._utils.errors import HarnessError
from harness.methods.parameters import Parameterised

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
