"""The stage that finds the animals in a dish."""

from typing import Annotated

from pydantic import Field

from harness import Stage, hookimpl, stage, vision
from harness.arrays import Bytes


@stage("finder", uses=["dishes"])
def contrast(
    pixels: Bytes,
    *,
    smallest: Annotated[
        float,
        Field(gt=0, le=0.5),
        "The smallest animal has the area of a square whose side is this share of the dish.",
    ] = 0.006,
    heaped: Annotated[
        float,
        Field(ge=0, le=1),
        "A dish is refused if more of its contents than this lies in heaps.",
    ] = 0.6,
) -> list["vision.Animal"]:
    """Whatever stands out from the dish's floor and has a body."""
    return vision.find_animals(pixels, smallest=smallest, heaped=heaped)


@hookimpl
def provide_stages() -> list[Stage]:
    return [contrast]
