"""The nearest weights that meet several limits at once, by Newton's method on the dual.

Given the limits' multipliers, each asset's weight follows on its own, so the unknowns are few. A multiplier is capped
by its limit's priority. Limits that clash therefore still have an answer, in which the lower priority gives way.
A general solver takes far longer to set up, and training solves a million of these.
"""

from typing import NamedTuple

import numpy as np

from ....core.compute.kernels import kernel

TURNOVER, GROSS, FIRST_SUM = 0, 1, 2
"""The order of the multipliers: these two, the sums of weights, and then the factors of the tracking error."""
TARGET, HELD, LOWER, UPPER, WANTED_LOWER, WANTED_UPPER = range(6)
"""The rows of a book's `assets`. Beyond the wanted bounds, a weight goes only where a limit demands it."""

UNWANTED_PRIORITY, TRACKING_PRIORITY = 100.0, 1e5
_MOST_STEPS, _STEPS_FROM_A_GUESS = 2000, 8
_outer = kernel(fastmath={"reassoc", "contract"}, error_model="numpy")
# For those that allocate nothing. Counting references to their arrays would take most of the time.
_inner = kernel(fastmath={"reassoc", "contract"}, error_model="numpy", _nrt=False)


class Problems(NamedTuple):
    """Minimise |w - target| for each book, with low <= (turnover, gross, sums @ w) <= high, and
    |factors @ w - centre| <= radius."""

    assets: np.ndarray
    """(books, 6, assets)."""
    sums: np.ndarray
    low: np.ndarray
    high: np.ndarray
    """(books, limits)."""
    priorities: np.ndarray
    factors: np.ndarray
    """(days, factors, assets)."""
    days: np.ndarray
    """Each book's index into `factors`."""
    centres: np.ndarray
    radius: float
    chosen: np.ndarray
    """The books to solve."""


class _Work(NamedTuple):
    """The arrays in which one book after another is solved."""

    matrix: np.ndarray
    """The derivative of each limit by each weight."""
    weights: np.ndarray
    free: np.ndarray
    """Whether a weight is clear of all bounds and kinks."""
    shift: np.ndarray
    change: np.ndarray
    """What the multipliers take off each target, and what the step adds to that."""
    residual: np.ndarray
    """The dual's gradient."""
    step: np.ndarray
    floor: np.ndarray
    ceiling: np.ndarray
    """How far each multiplier may go before a kink."""
    active: np.ndarray
    locked: np.ndarray
    # These four hold the factorisation.
    places: np.ndarray
    columns: np.ndarray
    root: np.ndarray
    solution: np.ndarray


@_outer
def solve(problems: Problems, duals: np.ndarray, weights: np.ndarray, free: np.ndarray) -> float:
    """Fill `weights`, and `free` for those at no bound. Gives the largest error that is left.

    `duals` are (books, 2, multipliers), without and with the tracking error. They are a first guess, and are updated.
    """
    work, worst = _work_for(problems), 0.0
    limits, size = len(problems.priorities), len(work.matrix)
    for book in problems.chosen:
        plain, tracked = duals[book, 0], duals[book, 1]
        error = _ascend(problems, book, work, limits, plain, _MOST_STEPS)
        # The dual has a kink where the tracking error does not bind. From the best point on it, no step returns.
        binds = _load_factors(problems, book, work) > problems.radius
        if binds:
            is_guessed = _length(tracked, limits, size) > 0
            error = (
                _ascend(problems, book, work, size, tracked, _STEPS_FROM_A_GUESS) if is_guessed else np.inf
            )
        if error > 0 or not binds:
            for j in range(size):
                tracked[j] = plain[j]
            error = _ascend(problems, book, work, size, tracked, _MOST_STEPS) if binds else error
        worst = max(worst, error)
        for i in range(len(work.weights)):  # Rounding would count as a short position.
            weights[book, i], free[book, i] = (
                work.weights[i] if abs(work.weights[i]) > 1e-12 else 0.0,
                work.free[i],
            )
    return worst


@_outer
def pull_back(
    problems: Problems, duals: np.ndarray, gradients: np.ndarray, by_limit: np.ndarray, by_held: np.ndarray
) -> None:
    """The implicit derivative. `gradients` by the weights become those by each asset's target, or by its bound if it
    is at one. `by_limit` gets those by the limits, and `by_held` those by the holdings, through turnover."""
    work, limits, count = _work_for(problems), len(problems.priorities), gradients.shape[1]
    for book in problems.chosen:
        dual, gradient = duals[book, 1], gradients[book]
        size = len(dual) if _length(dual, limits, len(dual)) > 0 else limits
        _load_factors(problems, book, work)
        _residuals(problems, book, work, size, dual)
        for i in range(count):
            work.change[i] = gradient[i] * work.free[i]
        for j in range(size):
            binds = j >= limits or dual[j] != 0 or problems.low[book, j] == problems.high[book, j]
            work.active[j] = binds and (j >= limits or abs(dual[j]) < problems.priorities[j])
            work.residual[j] = _dot(work.matrix[j], work.change, count)
        _newton(problems, work, size, dual, 1e-10, 0.0)
        _combine(work.matrix, work.step, size, work.change)
        for i in range(count):
            by_held[book, i] = work.step[TURNOVER] * work.matrix[TURNOVER, i]
            gradient[i] -= work.change[i] + by_held[book, i] + work.step[GROSS] * work.matrix[GROSS, i]
        for j in range(limits):
            by_limit[book, j] = work.step[j]


@_outer
def _work_for(problems: Problems) -> _Work:
    limits, count = len(problems.priorities), problems.assets.shape[2]
    size = limits + problems.factors.shape[1]
    matrix, by_asset, by_limit = np.zeros((size, count)), np.zeros((3, count)), np.zeros((5, size))
    for j in range(FIRST_SUM, limits):
        for i in range(count):
            matrix[j, i] = problems.sums[j - FIRST_SUM, i]
    return _Work(
        matrix, by_asset[0], np.zeros(count, np.bool_), by_asset[1], by_asset[2],
        by_limit[0], by_limit[1], by_limit[2], by_limit[3], np.zeros(size, np.bool_), np.zeros(size, np.bool_),
        np.zeros(size, np.int64), np.zeros((size, count + 1)), np.zeros((size, size)), by_limit[4],
    )  # fmt: skip


@_inner
def _load_factors(problems: Problems, book: int, work: _Work) -> float:
    """Gives the tracking error of the weights in `work`."""
    factors, limits, square = problems.factors[problems.days[book]], len(problems.priorities), 0.0
    for j in range(len(factors)):
        for i in range(len(work.weights)):
            work.matrix[limits + j, i] = factors[j, i]
        square += (_dot(factors[j], work.weights, len(work.weights)) - problems.centres[book, j]) ** 2
    return np.sqrt(square)


@_inner
def _ascend(
    problems: Problems, book: int, work: _Work, size: int, dual: np.ndarray, most_steps: int
) -> float:
    """Maximise the dual over its first `size` multipliers. Gives 0, or the error if the steps run out."""
    step, floor, ceiling, active, locked = work.step, work.floor, work.ceiling, work.active, work.locked
    limits, error, length = len(problems.priorities), 0.0, 0.0
    for j in range(size):
        locked[j] = False
    for count in range(most_steps):
        error = _residuals(problems, book, work, size, dual)
        tolerance = 2e-13 + 1e-15 * _length(dual, 0, size) * np.sqrt(len(work.weights))
        if error <= tolerance:
            return 0.0
        # A multiplier that has reached a bound stays there until the others have settled. Else the steps zigzag.
        others = 0.0
        for j in range(size):
            others = max(others, abs(work.residual[j]) * (active[j] and not locked[j]))
        for j in range(size):
            locked[j] &= others > (0.01 * error if length else tolerance)
            active[j] &= not locked[j]
        # A long step for a small gain where the dual is flat can spoil the step where it is curved. So in a slow
        # search, such gains wait for half of the time.
        noise = max(tolerance / 4, 1e-3 * others * (count // 16 % 2))
        _newton(problems, work, size, dual, max(1e-6 * error, 1e-10), noise)
        longest, stopping = 1e30, -1
        for j in range(limits):
            room = ((floor[j] if step[j] < 0 else ceiling[j]) - dual[j]) / step[j]
            if step[j] and room < longest:
                longest, stopping = room, j
        slack = 0.2 if count < 20 else 1e-4  # Rough steps are quicker, but can jump to and fro over an asset.
        length = longest and _line_search(problems, book, work, size, dual, longest, slack)
        for j in range(size):
            dual[j] += length * step[j]
            if j < limits and step[j]:
                dual[j] = min(max(dual[j], floor[j]), ceiling[j])
        if length == longest and stopping >= 0:
            dual[stopping], locked[stopping] = (
                floor[stopping] if step[stopping] < 0 else ceiling[stopping],
                True,
            )
    return error


@_inner
def _residuals(problems: Problems, book: int, work: _Work, size: int, dual: np.ndarray) -> float:
    """Bring `work` up to these multipliers. Gives the largest residual that a step could lower."""
    matrix, weights, free, shift, residual = work.matrix, work.weights, work.free, work.shift, work.residual
    floor, ceiling, active = work.floor, work.ceiling, work.active
    assets, count, limits = problems.assets[book], len(weights), len(problems.priorities)
    _combine(matrix, dual, size, shift)
    turnover = gross = error = 0.0
    for i in range(count):
        weights[i], free[i] = _weight(assets, i, shift[i], dual[TURNOVER], dual[GROSS])
        matrix[TURNOVER, i], matrix[GROSS, i] = np.sign(weights[i] - assets[HELD, i]), np.sign(weights[i])
        turnover, gross = turnover + abs(weights[i] - assets[HELD, i]), gross + abs(weights[i])
    for j in range(limits):
        value = turnover if j == TURNOVER else gross if j == GROSS else _dot(matrix[j], weights, count)
        low, high, most = problems.low[book, j], problems.high[book, j], problems.priorities[j]
        above = dual[j] > 0 or (dual[j] == 0 and value > high)
        below = dual[j] < 0 or (dual[j] == 0 and value < low)
        floor[j], ceiling[j] = -most * (below or low == high), most * (above or low == high)
        residual[j] = max(value - high, -1e3) if above else value - low if below else 0.0
        active[j] = (above or below or low == high) and not (
            abs(dual[j]) == most and residual[j] * dual[j] > 0
        )
        error = max(error, abs(residual[j]) * active[j])
    for j in range(limits, size):
        residual[j] = _dot(matrix[j], weights, count) - problems.centres[book, j - limits]
    length, risk = _length(dual, limits, size), _length(residual, limits, size)
    for j in range(limits, size):
        residual[j] -= _reach(problems, length) * (dual[j] / length if length else residual[j] / risk)
        active[j], error = True, max(error, abs(residual[j]))
    return error


@_inner
def _newton(
    problems: Problems, work: _Work, size: int, dual: np.ndarray, damping: float, noise: float
) -> None:
    """The step of the active multipliers that takes the residuals to zero, by Cholesky's factorisation."""
    residual, step, free, places = work.residual, work.step, work.free, work.places
    columns, root, solution = work.columns, work.root, work.solution
    limits, count, width = len(problems.priorities), 0, 0
    length = _length(dual, limits, size)
    # At zero, the factors' multipliers may only move along their residuals.
    along = dual if length else residual
    norm, reach = _length(along, limits, size), _reach(problems, length)
    bend = reach / length if length else 1e6
    radial = ((length > TRACKING_PRIORITY) / TRACKING_PRIORITY - bend) / norm**2
    for j in range(size):
        step[j] = 0.0
        if not work.active[j]:
            continue
        places[count], width, entry = j, 0, 0.0
        for i in range(len(free)):
            columns[count, width] = work.matrix[j, i]
            width += free[i]
        for other in range(count + 1):
            entry, k = _dot(columns[count], columns[other], width), places[other]
            if k >= limits:
                entry += bend * (j == k) + radial * along[j] * along[k]
            entry -= _dot(root[count], root[other], other)
            # The diagonal holds its reciprocal.
            root[count, other] = (
                1 / np.sqrt(max(entry, 0.0) + damping) if j == k else entry * root[other, other]
            )
        left = residual[j] - _dot(root[count], solution, count)
        # Where one limit repeats others, rounding would be divided by nearly nothing.
        solution[count] = left * root[count, count] if abs(left) > noise or entry > 1e3 * damping else 0.0
        count += 1
    for row in range(count - 1, -1, -1):
        step[places[row]] = value = solution[row] * root[row, row]
        for other in range(row):
            solution[other] -= value * root[row, other]


@_inner
def _line_search(
    problems: Problems, book: int, work: _Work, size: int, dual: np.ndarray, longest: float, slack: float
) -> float:
    """The multiple of the step at which the dual has all but stopped rising, or `longest`."""
    weights, shift, change, residual, step = work.weights, work.shift, work.change, work.residual, work.step
    assets, limits = problems.assets[book], len(problems.priorities)
    _combine(work.matrix, step, size, change)
    start, stride, radius = _length(dual, limits, size), _length(step, limits, size), problems.radius
    first_slope = _dot(residual, step, size)
    pull = _reach(problems, start) * _dot(dual[limits:], step[limits:], size - limits) / start if start else 0
    low, high, length = 0.0, np.inf, min(longest, 1.0)
    for _ in range(100):
        slope, curvature = first_slope, 0.0
        turnover, gross = dual[TURNOVER] + length * step[TURNOVER], dual[GROSS] + length * step[GROSS]
        for i in range(len(weights)):
            weight, free = _weight(assets, i, shift[i] + length * change[i], turnover, gross)
            trade, before = weight - assets[HELD, i], weights[i]
            slope += change[i] * (weight - before) + step[GROSS] * (abs(weight) - abs(before))
            slope += step[TURNOVER] * (abs(trade) - abs(before - assets[HELD, i]))
            curvature += (
                free * (change[i] + step[TURNOVER] * np.sign(trade) + step[GROSS] * np.sign(weight)) ** 2
            )
        if stride:
            square = outward = 0.0
            for j in range(limits, size):
                square += (dual[j] + length * step[j]) ** 2
                outward += (dual[j] + length * step[j]) * step[j]
            norm = max(np.sqrt(square), 1e-300)
            slope -= _reach(problems, norm) * outward / norm - (pull if start else radius * stride)
            curvature += _reach(problems, norm) * max(stride**2 - (outward / norm) ** 2, 0.0) / norm
        if -1e-4 * first_slope <= slope <= slack * first_slope or (slope > 0 and length == longest):
            return length
        low, high = (length, high) if slope > 0 else (low, length)
        length = length + slope / curvature if curvature else -1.0
        if not low < length < high:
            length = 16 * low if high == np.inf else (low + high) / 2 if low else high / 16
        length = min(length, longest)
    return low


@_inner
def _weight(assets: np.ndarray, i: int, shift: float, turnover: float, gross: float) -> tuple[float, bool]:
    """An asset's best weight at these multipliers, and whether it is clear of all bounds and kinks."""
    aim, held = assets[TARGET, i] - shift, assets[HELD, i]
    weight, free = _shrunk(aim, held, turnover, gross)
    if weight > assets[WANTED_UPPER, i]:
        weight, free = _shrunk(aim - UNWANTED_PRIORITY, held, turnover, gross)
        if weight <= assets[WANTED_UPPER, i]:
            weight, free = assets[WANTED_UPPER, i], False
    elif weight < assets[WANTED_LOWER, i]:
        weight, free = _shrunk(aim + UNWANTED_PRIORITY, held, turnover, gross)
        if weight >= assets[WANTED_LOWER, i]:
            weight, free = assets[WANTED_LOWER, i], False
    if weight <= assets[LOWER, i]:
        return assets[LOWER, i], False
    return (assets[UPPER, i], False) if weight >= assets[UPPER, i] else (weight, free)


@_inner
def _shrunk(aim: float, held: float, turnover: float, gross: float) -> tuple[float, bool]:
    """The minimum of (w - aim)² / 2 + turnover |w - held| + gross |w|."""
    weight, free = _towards(aim - gross, held, turnover)
    if weight > 0 or gross == 0:
        return weight, free
    weight, free = _towards(aim + gross, held, turnover)
    return (weight, free) if weight < 0 else (0.0, False)


@_inner
def _towards(aim: float, held: float, pull: float) -> tuple[float, bool]:
    if aim - held >= pull:
        return aim - pull, True
    return (aim + pull, True) if aim - held < -pull else (held, False)


@_inner
def _reach(problems: Problems, length: float) -> float:
    """The radius, which gives way once the tracking error's multipliers are as long as their priority."""
    return problems.radius + max(length / TRACKING_PRIORITY - 1, 0.0)


@_inner
def _combine(matrix: np.ndarray, multiples: np.ndarray, size: int, out: np.ndarray) -> None:
    for i in range(len(out)):
        out[i] = 0.0
    for j in range(FIRST_SUM, size):
        multiple = multiples[j]
        if multiple != 0:
            for i in range(len(out)):
                out[i] += multiple * matrix[j, i]


@_inner
def _dot(left: np.ndarray, right: np.ndarray, count: int) -> float:
    product = 0.0
    for i in range(count):
        product += left[i] * right[i]
    return product


@_inner
def _length(vector: np.ndarray, first: int, stop: int) -> float:
    square = 0.0
    for i in range(first, stop):
        square += vector[i] ** 2
    return np.sqrt(square)
