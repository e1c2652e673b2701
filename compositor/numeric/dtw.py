"""Dynamic time warping (DTW) over a float64 (rows, columns) matrix of distances."""

import numpy as np

from compositor.numeric.arrays import Indices, Matrix
from compositor.numeric.jit import compile_kernel


@compile_kernel
def compute_block_costs(
    distances: Matrix, row_starts: Indices, row_stops: Indices, column_starts: Indices, column_stops: Indices
) -> Matrix:
    """Return the DTW cost of each row range with each column range, as (row ranges, column ranges).

    Ranges exclude their stop, and must not be empty. A cost is the sum of `distances` along the best path.
    """
    costs = np.empty((len(row_starts), len(column_starts)))
    buffer = np.empty(distances.shape)  # Shared by all blocks, which are many and small.
    for row_range in range(len(row_starts)):
        for column_range in range(len(column_starts)):
            block = distances[
                row_starts[row_range] : row_stops[row_range],
                column_starts[column_range] : column_stops[column_range],
            ]
            cumulative_costs = _accumulate_costs(block, buffer)
            costs[row_range, column_range] = cumulative_costs[block.shape[0] - 1, block.shape[1] - 1]
    return costs


def find_warping_path(distances: Matrix) -> tuple[Indices, Indices]:
    """Return the row and column indices of the minimum-cost path from the first element to the last."""
    cumulative_costs = _accumulate_costs(np.ascontiguousarray(distances), np.empty(distances.shape))
    row_count, column_count = distances.shape
    path: list[tuple[int, int]] = [(row_count - 1, column_count - 1)]
    while any(path[-1]):
        row, column = path[-1]
        neighbors = (row - 1, column - 1), (row - 1, column), (row, column - 1)
        predecessors = (neighbor for neighbor in neighbors if min(neighbor) >= 0)
        path.append(min(predecessors, key=cumulative_costs.__getitem__))
    rows, columns = np.array(path[::-1]).T
    return rows, columns


def assign_rows_to_columns(distances: Matrix) -> Indices:
    """Return a row index for each column: the row of least distance among those on the warping path."""
    rows, columns = find_warping_path(distances)
    path_distances = np.full(distances.shape, np.inf)
    path_distances[rows, columns] = distances[rows, columns]
    return path_distances.argmin(0)


@compile_kernel
def _accumulate_costs(distances: Matrix, buffer: Matrix) -> Matrix:
    """Return `buffer` with the minimum cost of a path to each element of `distances` at the same index.

    `buffer` is at least as large as `distances`, and its remaining elements are undefined.
    """
    row_count, column_count = distances.shape
    for row in range(row_count):
        for column in range(column_count):
            if row and column:
                cost = min(buffer[row - 1, column - 1], buffer[row - 1, column], buffer[row, column - 1])
            else:
                cost = buffer[row - 1, 0] if row else buffer[0, column - 1] if column else 0.0
            buffer[row, column] = cost + distances[row, column]
    return buffer
