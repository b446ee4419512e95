"""The 14 statistics of grey-level co-occurrence (Haralick, Shanmugam & Dinstein 1973)."""

import math

import numpy as np

from ...morphology.jit import Floats, entry_point, kernel
from .family import FeatureFamily, labels

LEVELS = 32

STATISTICS = (
    "second_moment contrast correlation difference_variance difference_entropy entropy information_1 "
    "inverse_difference maximal_correlation information_2 sum_average sum_entropy sum_variance variance"
)
_MAXIMAL = STATISTICS.split().index("maximal_correlation")


@entry_point
def cooccurrence(plane: Floats, low: float, high: float) -> Floats:
    """Symmetric, normalised matrices for the neighbours to the right, below right, below and below left."""
    ny, nx = plane.shape
    span = high - low if high > low else 1.0
    levels = np.empty((ny, nx), np.uint8)
    for y in range(ny):
        for x in range(nx):
            levels[y, x] = np.int32(min((plane[y, x] - low) * LEVELS / span, LEVELS - 1))
    counts = np.zeros((4, LEVELS, LEVELS), np.int32)
    for y in range(ny - 1):
        row, below = levels[y], levels[y + 1]
        for x in range(nx - 1):  # the four pairs that each block of 2 x 2 pixels owns
            counts[0, row[x], row[x + 1]] += 1
            counts[1, row[x], below[x + 1]] += 1
            counts[2, row[x], below[x]] += 1
            counts[3, row[x + 1], below[x]] += 1
        counts[2, row[nx - 1], below[nx - 1]] += 1
    for x in range(nx - 1):
        counts[0, levels[ny - 1, x], levels[ny - 1, x + 1]] += 1
    out = np.empty(counts.shape)
    for k in range(4):
        share = 0.5 / ((ny - (k != 0)) * (nx - (k != 2)))
        for i in range(LEVELS):
            for j in range(LEVELS):
                out[k, i, j] = share * (counts[k, i, j] + counts[k, j, i])
    return out


@kernel
def _summary(shares: Floats) -> tuple[float, float, float]:
    """The mean, the variance and the entropy in bits of a distribution over 0, 1, 2..."""
    mean = square = entropy = 0.0
    for i in range(shares.size):
        if shares[i] > 0.0:
            mean, square = mean + i * shares[i], square + i * i * shares[i]
            entropy -= shares[i] * math.log2(shares[i])
    return mean, max(square - mean**2, 0.0), entropy


@entry_point
def _statistics(matrices: Floats) -> Floats:
    """All but the maximal correlation, for which each matrix is replaced by P_ij / sqrt(p_i p_j)."""
    out = np.zeros((len(matrices), 14))
    for k in range(len(matrices)):
        joint, row = matrices[k], out[k]
        marginal, sums, differences = np.zeros(LEVELS), np.zeros(2 * LEVELS), np.zeros(LEVELS)
        for i in range(LEVELS):
            for j in range(LEVELS):
                if joint[i, j] > 0.0:
                    marginal[i] += joint[i, j]
                    sums[i + j] += joint[i, j]
                    differences[abs(i - j)] += joint[i, j]
                    row[0] += joint[i, j] ** 2
        for i in range(LEVELS):
            row[1] += i * i * differences[i]
            row[7] += differences[i] / (1 + i * i)
        _, variance, alone = _summary(marginal)
        _, row[3], row[4] = _summary(differences)
        row[10], row[12], row[11] = _summary(sums)
        row[5], row[13] = _summary(joint.ravel())[2], variance
        mutual = max(2.0 * alone - row[5], 0.0)
        row[2] = 1.0 - 0.5 * row[1] / variance if variance > 1e-12 else 1.0
        row[6] = -mutual / alone if variance > 1e-12 else 0.0
        row[9] = math.sqrt(1.0 - 4.0**-mutual)  # exp(-2 I), with I in nats
        for i in range(LEVELS):
            marginal[i] = 1.0 / math.sqrt(marginal[i]) if marginal[i] > 0.0 else 0.0
        for i in range(LEVELS):
            for j in range(LEVELS):
                joint[i, j] *= marginal[i] * marginal[j]
    return out


def haralick(plane: Floats) -> Floats:
    """Each statistic's mean and range over four directions, with `LEVELS` equal steps from darkest to brightest."""
    matrices = cooccurrence(plane, plane.min(), plane.max())
    statistics = _statistics(matrices)
    statistics[:, _MAXIMAL] = np.sort(np.abs(np.linalg.eigvalsh(matrices)))[:, -2]
    return np.column_stack([statistics.mean(axis=0), np.ptp(statistics, axis=0)]).ravel()


HARALICK = FeatureFamily("haralick", haralick, labels(STATISTICS, "mean range"))
