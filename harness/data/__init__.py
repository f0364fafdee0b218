"""From files to samples and folds. The names here are what a dataset's adapter builds on."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
