"""Our addition to the NBNN methods: a class with more descriptors is near more by chance."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from harness import Auto, Method, TrainingImages, candidates, choose
from harness.arrays import Floats, Ints


class ClassSizeCorrection(Method):
    """A score is multiplied by its class's share of descriptors, to the power of `class_size`."""

    powers: ClassVar[Sequence[float]]
    """What "auto" chooses among."""
    sign: ClassVar[int]
    """1 where scores are negative distances, and -1 where they are positive votes."""

    class_size: Annotated[
        Annotated[float, Field(ge=0, le=2)] | Auto,
        "How far to correct for a class's number of descriptors. The papers have 0.",
    ] = 0.0

    class_factors_: Floats | float = 1.0

    def identity(self) -> dict[str, Any]:
        return {n: value for n, value in self.params.items() if (n, value) != ("class_size", 0)}

    def learn_factors(self, train: TrainingImages, left_out_scores: Callable[[], Floats]) -> None:
        """`left_out_scores` scores each training image as if its specimen had not been seen."""
        sizes = np.maximum(np.bincount(train.labels, train.descriptor_counts()), 1)
        sizes = (sizes / sizes.mean()) ** self.sign
        scores = left_out_scores() if self.class_size == "auto" else np.empty((0, 0))

        def held_out_scores(fit: Ints, held_out: Ints, class_size: float) -> Floats:
            return np.asarray(scores[held_out] * sizes**class_size)

        grid = {"class_size": candidates(self.class_size, self.powers)}
        if power := choose(train, grid, held_out_scores)["class_size"]:
            self.class_factors_ = sizes**power
        else:
            vars(self).pop("class_factors_", None)
