"""What a method expects to need, so that a run that cannot fit is refused before it starts."""

from dataclasses import dataclass

FEWER_DESCRIPTORS = "Raise step, or lower frame or max_side"


@dataclass(frozen=True)
class Workload:
    """One fold. The descriptors per image are estimated from a few of its images."""

    train_images: int
    test_images: int
    classes: int
    descriptors_per_image: float
    dimensions: int
    channels: int

    @property
    def train_descriptors(self) -> float:
        return self.train_images * self.descriptors_per_image


@dataclass(frozen=True)
class Footprint:
    """Bytes of memory, bytes of cache besides the descriptors', and how to need fewer."""

    memory: float
    cache: float
    remedy: str
