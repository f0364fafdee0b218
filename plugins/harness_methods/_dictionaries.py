"""The descriptors that a dictionary is learned from."""

from harness import MethodError, TrainingImages, vision


def training_sample(train: TrainingImages, sample: int, **size: int) -> "list[vision.Descriptors]":
    """A part for each image. `size` names the parameter that needs so many descriptors."""
    [(name, needed)] = size.items()
    parts = train.sample_by_image(sample, seed=train.seed)
    if (drawn := sum(map(len, parts))) < needed:
        raise MethodError(
            f"{needed} {name} cannot be learned from {drawn} training descriptors. "
            f"Lower {name} (for example --set {name}=64), or "
            + ("raise sample." if drawn == sample else "lower step.")
        )
    return parts
