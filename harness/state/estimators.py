"""scikit-learn estimators in saved state, through skops: no pickle, and a fixed list of types."""

import sys
from typing import Any

from harness.state.container import StateError

# Besides skops's own list, which has every public estimator.
_ALSO_TRUSTED = [
    "sklearn.tree._tree.Tree",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.ensemble._hist_gradient_boosting.binning._BinMapper",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.metrics._dist_metrics.EuclideanDistance64",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "numpy.dtype",
]


def is_estimator(value: object) -> bool:
    base = sys.modules.get("sklearn.base")  # if it is not imported, nothing derives from it
    return base is not None and isinstance(value, base.BaseEstimator)


def estimator_bytes(estimator: object, where: str) -> bytes:
    import skops.io

    try:
        data: bytes = skops.io.dumps(estimator)
        foreign = sorted(set(skops.io.get_untrusted_types(data=data)) - set(_ALSO_TRUSTED))
    except Exception as error:  # skops raises many kinds
        raise StateError(f"{where} holds an estimator that cannot be saved: {error}") from error
    if foreign:
        raise StateError(
            f"{where} holds {', '.join(foreign)}, which cannot be saved without pickle. "
            "It can be benchmarked, but not trained into a model file."
        )
    return data


def read_estimator(data: bytes) -> Any:
    import skops.io

    try:
        return skops.io.loads(data, trusted=_ALSO_TRUSTED)
    except Exception as error:
        raise StateError(f"its estimator is refused ({error})") from error
