"""From an image file to prepared pixels, to descriptors, to the two views of a fold."""
