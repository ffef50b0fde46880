"""A warm-started quadratic programme (QP) on the simplex, for policies that solve one each bar."""

import numpy as np

from ...core.compute.kernels import kernel

_TOLERANCE = 1e-12


@kernel
def minimise_quadratic(
    matrix: np.ndarray, vector: np.ndarray, allowed: np.ndarray, weights: np.ndarray
) -> None:
    """Move `weights` to the minimum of w'Mw/2 - v'w with w >= 0, sum(w) = 1, and w = 0 where not `allowed`.

    An active-set method, exact for positive definite M. Warm-started from the last solution it takes a step
    or two, a thousand times quicker than setting up a general solver.
    """
    size = len(weights)
    total = 0.0
    for i in range(size):
        weights[i] = weights[i] if allowed[i] else 0.0
        total += weights[i]
    if total > 0:
        weights /= total
    elif not _start_at_best_vertex(matrix, vector, allowed, weights):
        return

    held, descending = weights > 0, False
    for _ in range(50 * size + 50):
        members = np.flatnonzero(held)
        optimum = _minimise_on_face(matrix, vector, members)

        if not descending and optimum.min() < 0:
            # Any feasible start will do, so until one is found, drop all negative weights at once.
            for k, i in enumerate(members):
                held[i], weights[i] = optimum[k] > 0, max(optimum[k], 0.0)
            weights /= weights.sum()
            continue
        step, blocking, descending = 1.0, -1, True
        for k, i in enumerate(members):
            if optimum[k] < 0 and weights[i] < step * (weights[i] - optimum[k]):
                step, blocking = weights[i] / (weights[i] - optimum[k]), i
        for k, i in enumerate(members):
            weights[i] = max(weights[i] + step * (optimum[k] - weights[i]), 0.0)
        if blocking >= 0:
            weights[blocking], held[blocking] = 0.0, False
            continue

        gradient, scale = -vector, 0.0
        for i in members:
            scale += weights[i] * matrix[i, i]
            for j in range(size):
                gradient[j] += weights[i] * matrix[i, j]
        lowest, entering = gradient[members[0]] - _TOLERANCE * scale, -1
        for j in range(size):
            if allowed[j] and not held[j] and gradient[j] < lowest:
                lowest, entering = gradient[j], j
        if entering < 0:
            return
        held[entering] = True
    raise ArithmeticError("The quadratic programme did not converge.")


@kernel
def _start_at_best_vertex(
    matrix: np.ndarray, vector: np.ndarray, allowed: np.ndarray, weights: np.ndarray
) -> bool:
    lowest, best = np.inf, -1
    for i in range(len(weights)):
        if allowed[i] and matrix[i, i] / 2 - vector[i] < lowest:
            lowest, best = matrix[i, i] / 2 - vector[i], i
    if best >= 0:
        weights[best] = 1.0
    return best >= 0


@kernel
def _minimise_on_face(matrix: np.ndarray, vector: np.ndarray, members: np.ndarray) -> np.ndarray:
    """The minimum among `members` with only the sum constrained, from the Lagrange conditions."""
    count = len(members)
    system, right = np.ones((count + 1, count + 1)), np.ones(count + 1)
    system[count, count] = 0.0
    for row, i in enumerate(members):
        right[row] = vector[i]
        for column, j in enumerate(members):
            system[row, column] = matrix[i, j]
    return np.linalg.solve(system, right)[:count]
