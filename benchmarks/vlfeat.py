"""VLFeat's flat-window dense SIFT through ctypes."""

import ctypes
from pathlib import Path

import numpy as np

from harness.arrays import Array, Floats


class VlFeat:
    def __init__(self, library: Path) -> None:
        self._vl = vl = ctypes.CDLL(str(library))
        vl.vl_dsift_new_basic.restype = ctypes.POINTER(_Filter)
        vl.vl_set_num_threads(ctypes.c_size_t(1))

    def dense_sift(self, grey: Array, *, patch: int, step: int) -> Floats:
        """(n, 128) unit descriptors of a float32 image, row by row."""
        height, width = grey.shape
        sift = self._vl.vl_dsift_new_basic(width, height, step, patch // 4)
        try:
            sift.contents.use_flat_window = 1
            self._vl.vl_dsift_process(sift, grey.ctypes.data_as(ctypes.c_void_p))
            shape = (sift.contents.frame_count, sift.contents.descriptor_size)
            return np.ctypeslib.as_array(sift.contents.descriptors, shape).copy()
        finally:
            self._vl.vl_dsift_delete(sift)


class _Filter(ctypes.Structure):
    """The start of `VlDsiftFilter`, whose accessors are inline and so not in the library."""

    _fields_ = (
        ("size_step_bounds_geometry", ctypes.c_int * 13),
        ("use_flat_window", ctypes.c_int),
        ("window_size", ctypes.c_double),
        ("frame_count", ctypes.c_int),
        ("descriptor_size", ctypes.c_int),
        ("frames", ctypes.c_void_p),
        ("descriptors", ctypes.POINTER(ctypes.c_float)),
    )
