"""Pretrained backbones, and the loop that trains a network. PyTorch is imported only on use."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
