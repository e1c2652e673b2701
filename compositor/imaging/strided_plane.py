"""A flat view of an image plane with padded rows, for Numba kernels."""

from typing import NamedTuple

from numpy.lib.stride_tricks import as_strided

from compositor.numeric.arrays import Array, Plane


class StridedPlane(NamedTuple):
    """A uint8 plane as a contiguous 1-D array, in which pixel (x, y) is `values[y * stride + x]`.

    Decoders pad their rows, so a plane is not contiguous in 2-D. A kernel indexes this view without slicing.
    """

    values: Array  # uint8, sharing the plane's memory.
    stride: int  # Bytes per row, including the padding.
    height: int
    width: int

    @classmethod
    def from_plane(cls, plane: Plane) -> StridedPlane:
        """Create a view of `plane`, whose pixels must be adjacent within each row."""
        height, width = plane.shape
        row_stride, pixel_stride = plane.strides
        assert pixel_stride == 1 and row_stride >= width
        return cls(as_strided(plane, ((height - 1) * row_stride + width,), (1,)), row_stride, height, width)
