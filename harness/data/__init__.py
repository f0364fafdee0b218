"""From files to samples and folds: listing, decoding, downloading and generating."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
