"""`--device`: where the neighbour search and the networks run."""

import re
from importlib.util import find_spec

from harness._utils.errors import FileError, HarnessError


def check_device(device: str) -> None:
    """`torch:cpu` is the GPU's code on PyTorch's CPU device, for testing it without one."""
    if not re.fullmatch(r"cpu|cuda(:\d+)?|torch:cpu", device):
        raise HarnessError(f"--device {device} is not known. Give cpu, cuda, or cuda:N.")


def open_device(device: str) -> str:
    """PyTorch's name for the device, once it is known to be there."""
    if device == "cpu":
        return device
    if not find_spec("torch"):
        raise FileError(f"--device {device} needs PyTorch: run `pip install torch`.")
    import torch

    if device == "torch:cpu":
        return "cpu:0"  # to a search, a plain "cpu" means its own kernels
    if int(device.partition(":")[2] or 0) >= torch.cuda.device_count():
        raise FileError(
            f"--device {device}: PyTorch {torch.__version__} finds {torch.cuda.device_count()} "
            "CUDA devices here. Check the driver and the PyTorch build, or use --device cpu."
        )
    return device
