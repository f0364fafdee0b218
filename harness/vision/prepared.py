"""An image as a method sees it."""

from dataclasses import dataclass

import numpy as np

from harness.arrays import Bools, Bytes, Floats


@dataclass(frozen=True)
class Prepared:
    """An image as methods see it: RGB, and for a specimen its mask."""

    pixels: Bytes
    mask: Bools | None = None

    def relative(self, centres: Floats) -> Floats:
        """Pixel positions (n, 2) as 0..1 across the box."""
        corner, size = self.box()
        return np.asarray(np.clip((centres + np.float32(0.5) - corner) / size, 0, 1))

    def box(self) -> Floats:
        """The corner and the size of the specimen's box, or of the image."""
        height, width = self.pixels.shape[:2]
        box = (0, 0, width, height)
        if self.mask is not None and self.mask.any():
            import cv2  # slow to import, and this class is needed to list the methods

            x, y, box_width, box_height = cv2.boundingRect(self.mask.view(np.uint8))
            box = (x, y, box_width, box_height)
        return np.array(box, np.float32).reshape(2, 2)
