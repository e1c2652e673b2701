"""Array aliases for signatures. Docstrings give the shape and range where the alias leaves them open."""

from typing import Any

import numpy as np

type Array = np.ndarray[Any, np.dtype[Any]]
"""An array whose dtype is the caller's choice."""

# OpenCV's annotations return arrays of no particular dtype, so these aliases document and are not enforced.
type Mask = Array
"""bool, usually (rows, columns)."""
type Plane = Array
"""uint8 (rows, columns): one channel, in code values."""
type ByteImage = Array
"""uint8 (rows, columns, channels), in code values."""
type FloatImage = Array
"""float32 (rows, columns) or (rows, columns, channels)."""
type Points = Array
"""Floating point (..., 2): x and y."""
type Vector = Array
"""Floating point (n,), such as a color or a parameter vector."""
type Matrix = Array
"""Floating point (m, n), such as a homography or a table of scores."""
type Indices = Array
"""Integers that index or label something."""

type Real = float | np.float32
"""A scalar in a Numba kernel, where single precision is faster."""
