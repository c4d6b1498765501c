"""Limited-memory BFGS in the cost's own precision. SciPy's takes longer per step than the costs here do."""

from collections import deque
from collections.abc import Callable

import numpy as np

from chordae.core.arrays import Floats

Cost = Callable[[Floats], tuple[float, Floats]]
"""Gives a value and its gradient."""
MEMORY = 6
SUFFICIENT_DECREASE, BACKING_OFF = 1e-4, 0.35


def minimise(cost: Cost, start: Floats, evaluations: int, first_step: float, tolerance: float) -> tuple[Floats, float]:
    """The best point found and its cost.

    The first step changes no entry by more than `first_step`. A step that gains less than `tolerance` is the last.
    """
    point, (value, gradient) = start, cost(start)
    history: deque[tuple[Floats, Floats, float]] = deque(maxlen=MEMORY)
    step = gradient * (-first_step / max(float(np.abs(gradient).max()), 1e-20))
    for _ in range(evaluations - 1):
        new_value, new_gradient = cost(point + step)
        if new_value > value + SUFFICIENT_DECREASE * np.vdot(gradient, step):
            step = step * BACKING_OFF
            continue
        change, gain = new_gradient - gradient, value - new_value
        if (curvature := float(np.vdot(step, change))) > 1e-12:
            history.append((step, change, curvature))
        point, value, gradient = point + step, new_value, new_gradient
        if gain < tolerance:
            break
        step = -_inverse_hessian_times(gradient, history) if history else 2 * step
    return point, value


def _inverse_hessian_times(gradient: Floats, history: deque[tuple[Floats, Floats, float]]) -> Floats:
    direction, shares = gradient.copy(), []
    for step, change, curvature in reversed(history):
        shares.append(float(np.vdot(step, direction)) / curvature)
        direction -= shares[-1] * change
    _, change, curvature = history[-1]
    direction *= curvature / float(np.vdot(change, change))
    for (step, change, curvature), share in zip(history, reversed(shares), strict=True):
        direction += (share - float(np.vdot(change, direction)) / curvature) * step
    return direction
