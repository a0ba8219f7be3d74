"""Fronts of two objectives, both minimised."""

import numpy as np

from snugnet.optim.space import Array


def front(losses: Array) -> list[int]:
    """The rows that no other row dominates, by rising first column. With one column, the best row."""
    kept, lowest = [], np.inf
    for row in np.lexsort(losses.T[::-1]).tolist() if len(losses) else ():
        if losses[row, -1] < lowest:
            kept.append(row)
            lowest = losses[row, -1]
    return kept


def knee(losses: Array) -> int:
    """The row of a front that lies farthest beyond the line between its ends."""
    spans = np.ptp(losses, axis=0)
    scaled = (losses - losses.min(0)) / np.where(spans > 0, spans, 1)
    return int(np.argmin(scaled.sum(1) + 1e-9 * scaled[:, -1]))
