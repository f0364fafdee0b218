"""Pretrained backbones, and the loop that trains a network. PyTorch is imported only on use."""
