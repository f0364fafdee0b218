"""Parameter types, and traits of data, that several methods and stages share."""

from typing import Annotated, Literal

from pydantic import Field

from harness import Auto

Count = Annotated[int, Field(ge=1)]
Neighbours = Annotated[int, Field(ge=1, le=256)]
Positive = Annotated[float, Field(gt=0)]
Weight = Annotated[float, Field(ge=0, le=16)]

LocationWeight = Annotated[Weight, "Weight of a patch's place in the search."]
Words = Annotated[Count, "Size of the dictionary."]
Sample = Annotated[Count, "Training descriptors that the dictionary is learned from."]
Sparsity = Annotated[Positive, "Weight of the L1 norm."]
Axes = Annotated[Count, "Principal axes that are kept."]
Cost = Annotated[Positive | Auto, "The SVM's cost."]
Effort = Annotated[Count | Literal["exact"], "Index cells that each descriptor searches."]
Pyramid = Annotated[
    tuple[Annotated[int, Field(ge=1, le=16)], ...],
    Field(min_length=1),
    "Cells per side of each pooling grid.",
]

LEAVES = "overlapping leaves"
MERGED = "merged words"
NO_CENTRES = (LEAVES, MERGED)
DENSE = "dense codes"
NEGATIVE = "negative values"
RESIDUALS = "residuals"
