"""NumPy's side of `Lanes`: arrays of units, regrouped in blocks of eight."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from streamllm.compiled.runtime.lanes import WIDTH


class LaneArray(np.ndarray[Any, np.dtype[np.float64]]):
    """An array whose last axis is the lanes. A routine sees one axis fewer, of `Lanes`."""


def blocks_for(n: int) -> int:
    """How many blocks hold n values."""
    return -(-n // WIDTH)


def lane_zeros(*shape: int) -> LaneArray:
    """Zeros that a routine sees as `shape`."""
    return np.zeros((*shape, WIDTH)).view(LaneArray)


def to_blocks(units: ArrayLike, fill: float = 0.0) -> LaneArray:
    """(units, ...) as (blocks, ..., lanes), with `fill` in the lanes that are left over."""
    units = np.asarray(units, np.float64)
    n_blocks = blocks_for(len(units))
    padded = np.full((n_blocks * WIDTH, *units.shape[1:]), fill)
    padded[: len(units)] = units
    return np.moveaxis(padded.reshape(n_blocks, WIDTH, *units.shape[1:]), 1, -1).view(LaneArray)


def from_blocks(blocks: LaneArray, n_units: int) -> NDArray[np.float64]:
    """A copy of (blocks, ..., lanes) as (units, ...)."""
    units = np.moveaxis(np.asarray(blocks), -1, 1).copy()
    return units.reshape(len(blocks) * WIDTH, *blocks.shape[1:-1])[:n_units]


def unit_view(blocks: LaneArray, unit: int) -> NDArray[np.float64]:
    """One unit's values, in place."""
    return np.asarray(blocks)[unit // WIDTH, ..., unit % WIDTH]
