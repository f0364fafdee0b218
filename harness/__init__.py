"""A benchmark harness for image classification.

Plugin authors subclass `Method` or `Dataset`. Scripts call `evaluate`. Names load on first use.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
