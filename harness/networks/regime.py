"""The parameters of the training loop."""

import math
from typing import Annotated

from pydantic import Field

from harness.errors import HarnessError
from harness.methods.method import Method
from harness.methods.tuning import Auto

Rate = Annotated[float, Field(gt=0, le=1), "The peak of AdamW's one cycle."]


class Regime(Method):
    """What `Training` reads of a `NetworkMethod`."""

    side: Annotated[int, Field(ge=16, le=2048), "The long side that the network sees."] = 128
    epochs: Annotated[
        Annotated[int, Field(ge=1)] | Auto, "Passes over the images: auto gives few images more."
    ] = "auto"
    batch: Annotated[int, Field(ge=2), "Images in each step."] = 32
    learning_rate: Rate = 0.002
    weight_decay: Annotated[float, Field(ge=0, le=1), "AdamW's, except on biases."] = 0.05
    turn: Annotated[float, Field(ge=0, le=180), "The most degrees that training turns by."] = 10.0
    light: Annotated[float, Field(ge=0, le=1), "How much training varies the brightness."] = 0.15
    balance: Annotated[
        float, Field(ge=0, le=1), "0 weighs all images alike, and 1 all classes."
    ] = 0.5
    validation: Annotated[
        float, Field(ge=0, le=0.5), "The share of specimens that choose the epoch."
    ] = 0.1
    batch_parts: Annotated[int, Field(ge=1), "A batch is cut into these, one for each core."] = 2
    mixed_precision: Annotated[bool, "Train with 16-bit floats where they suffice."] = False

    canvas_: tuple[int, int, float]
    flips_: int

    def epochs_for(self, n_images: int) -> int:
        if self.epochs != "auto":
            return self.epochs
        return min(40, max(3, round(700 / math.sqrt(n_images))))

    def check_parameters(self) -> None:
        if self.batch < (least := 2 * self.batch_parts):
            raise HarnessError(
                f"batch_parts={self.batch_parts} needs two images each. Raise batch to {least}."
            )
