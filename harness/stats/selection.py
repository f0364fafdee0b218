"""How well the best of several does, allowing for its having been picked as the best."""

import numpy as np

from harness.arrays import Floats

_DRAWS = 1000


def optimism(picked_by: Floats, scored: Floats, totals: Floats) -> float:
    """How much the winner's accuracy overstates what picking a winner yields on new specimens.

    The specimens are drawn with replacement. Each draw picks its own winner, which is scored on
    the specimens that the draw left out (Tsamardinos, Greasidou & Borboudakis 2018).

    Args:
        picked_by: (methods, specimens). The winner has the highest sum; ties go to the first.
        scored: (methods, specimens): how many of each specimen's `totals` a method has right.
    """
    if len(picked_by) == 1:
        return 0.0
    rng, count = np.random.default_rng(0), len(totals)
    winner, losses = int(picked_by.sum(axis=1).argmax()), []
    for _ in range(_DRAWS):
        drawn = np.bincount(rng.integers(count, size=count), minlength=count)
        if (left_out := drawn == 0).any():
            own = int((picked_by @ drawn).argmax())
            # Comparing with the winner on the same specimens cancels the noise of the draws.
            losses.append((scored[winner] - scored[own])[left_out].sum() / totals[left_out].sum())
    return max(0.0, float(np.mean(losses or [0.0])))
