"""Methods whose kernels work on bytes, whatever their descriptors are."""

from collections.abc import Sequence

from harness._utils.errors import MethodError
from harness._utils.hashing import digest
from harness.methods.images import TrainingImages, View
from harness.methods.method import Method
from harness.vision.descriptors import Scaling, learn_scaling
from harness.vision.points import MAX_DIMENSIONS

_SAMPLED_VALUES = 1 << 22


class ScalingMethod(Method):
    """A method that learns from the training fold how to fit float descriptors into bytes.

    `fit` starts with `train = self.learn_scale(train)`, and `scores` with `self.scaled(images)`.
    Where all the descriptors are bytes, both return the images as they are.
    """

    scalings_: Sequence[Scaling] = ()

    def learn_scale(self, train: TrainingImages) -> TrainingImages:
        """Learn a scale for each channel, so that all weigh about the same when they are fused.

        Args:
            train: the training fold.

        Returns:
            The same images, with scaled descriptors.
        """
        train.descriptor_counts()
        vars(self).pop("scalings_", None)
        if any(channel.descriptors(0).are_floats for channel in train.channels()):
            self.scalings_ = [_learned(channel) for channel in train.channels()]
        return self.scaled(train)

    def scaled(self, images: View) -> View:
        """Apply the scales that `learn_scale` learned.

        Args:
            images: any images.

        Returns:
            The same images, with scaled descriptors.
        """
        if not self.scalings_:
            return images
        keys = [digest(each.mean.tolist(), each.factor) for each in self.scalings_]
        return images.mapped(list(zip(keys, self.scalings_, strict=True)))


def _learned(train: TrainingImages) -> Scaling:
    length = train.descriptors(0).values.shape[1]
    if length > MAX_DIMENSIONS:
        raise MethodError(
            f"The descriptors have {length} values, and this method takes {MAX_DIMENSIONS} at "
            "most. Shorten them, or use a method that projects them."
        )
    return learn_scaling(train.sample_descriptors(_SAMPLED_VALUES // length, seed=train.seed))
