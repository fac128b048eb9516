"""What kernels share: checked access to a bundle's arrays, and the way they are compiled."""

import numba
import numpy as np

from screenline.models.model import Arrays

compiled = numba.njit(cache=True, nogil=True, error_model="numpy")
"""Without fast-math, so that a sum has the same bits in a vector loop as in its scalar tail."""
BLOCK = 256
"""Rows worked on together: few enough for the cache, and enough for the inner loops to run on vectors."""


def take(arrays: Arrays, name: str, dtype: type, *shape: int | None, finite: bool = True) -> np.ndarray:
    """An array of this type and shape, where None is any length. Compiled code checks no bounds itself."""
    array = arrays[name]
    fits = array.ndim == len(shape) and all(
        want in (None, got) for want, got in zip(shape, array.shape, strict=True)
    )
    require(fits and np.can_cast(array.dtype, dtype, "same_kind"), f"{name} has the wrong type or shape")
    require(not finite or np.isfinite(array).all(), f"{name} holds a value that is not a number")
    return np.array(array, dtype, order="C")


def require(holds: bool | np.bool_, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)


def as_rows(x: np.ndarray, width: int) -> np.ndarray:
    """In the one layout that the kernels are compiled for."""
    require(np.ndim(x) == 2 and np.shape(x)[1] == width, f"the model takes rows of {width} inputs")
    return np.require(x, np.float64, ["C", "W"])


def distinct(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows, and each row's place among them."""
    keys = np.ascontiguousarray(x).view(f"V{x.shape[1] * x.itemsize}").ravel()
    _, first, place = np.unique(keys, return_index=True, return_inverse=True)
    return x[first], place
