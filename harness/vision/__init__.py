"""The array toolkit: it knows nothing of files, datasets or runs.

Its names load on first use, so a plugin can `from harness import vision` at no cost.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
