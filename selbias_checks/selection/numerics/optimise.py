"""Maximising a smooth PyTorch function by L-BFGS.

Both libraries' own were measured. SciPy's wakes a second pool of threads at each step, which on two threads made one
mixture's fit take 0.75 s instead of 0.18 s. PyTorch's imports its compiler, which doubles the time of `import torch`.
"""

import contextlib
import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from selbias_checks.selection.numerics.shape import Floats

_MEMORY = 20
"""Past moves. Twice the usual ten, since an evaluation costs far more than the recursion."""
_LEAST_GAIN = 1e-7
"""Objectives are means over rows, so on the default sample this is a hundredth of a unit of log-likelihood."""
_SHRINK, _MOST_SHRINKS, _ARMIJO = 0.3, 15, 1e-4
"""A backtracking line search with the textbook condition. The shortest step is 1e-8 of the first."""


class Maximum(NamedTuple):
    value: float
    arguments: list[Floats]
    converged: bool


@contextlib.contextmanager
def plain_torch() -> Iterator[None]:
    """The caller may be inside no_grad, inference_mode or autocast; these settings are per thread."""
    with torch.inference_mode(False), torch.enable_grad(), torch.autocast("cpu", enabled=False):
        yield


def maximise(
    objective: Callable[..., Tensor], start: Sequence[Any], *, steps: int, enough: float = math.inf
) -> Maximum:
    """Climb over the objective's arguments, whatever their shapes. Stops early once the value exceeds `enough`."""
    shapes = [np.shape(part) for part in start]
    sizes = [math.prod(shape) for shape in shapes]

    def unpack(flat: Tensor) -> list[Tensor]:
        return [part.view(shape) for part, shape in zip(flat.split(sizes), shapes, strict=True)]

    def evaluate(point: Floats) -> tuple[float, Floats]:
        flat = torch.from_numpy(point).requires_grad_()
        value = objective(*unpack(flat))
        gradient = torch.autograd.grad(value, flat)[0].numpy()
        return (value.item(), gradient) if value.isfinite() and np.isfinite(gradient).all() else (-math.inf, 0 * point)

    point: Floats = np.concatenate([np.ravel(part) for part in start]).astype(float)
    value, gradient = evaluate(point)
    history: deque[tuple[Floats, Floats]] = deque(maxlen=_MEMORY)
    converged = True
    for _ in range(steps):
        move = _direction(gradient, history)
        for _ in range(_MOST_SHRINKS):
            new_value, new_gradient = evaluate(point + move)
            if new_value > value + _ARMIJO * (gradient @ move):
                break
            move = _SHRINK * move
        else:
            break
        if (change := gradient - new_gradient) @ move > 1e-14:
            history.append((move, change))
        else:
            history.clear()
        gain, point, value, gradient = new_value - value, point + move, new_value, new_gradient
        if value > enough or gain < _LEAST_GAIN * max(abs(value), 1):
            break
    else:
        converged = False
    return Maximum(value, [part.numpy() for part in unpack(torch.from_numpy(point))], converged and value > -math.inf)


def _direction(gradient: Floats, history: Sequence[tuple[Floats, Floats]]) -> Floats:
    """The gradient times the inverse curvature that past moves and their changes of gradient imply."""
    if not history:
        return gradient * (_SHRINK / max(math.sqrt(gradient @ gradient), 1e-12))
    direction, shares = gradient, []
    for move, change in reversed(history):
        shares.append(move @ direction / (move @ change))
        direction = direction - shares[-1] * change
    move, change = history[-1]
    direction = direction * (move @ change / (change @ change))
    for (move, change), share in zip(history, reversed(shares), strict=True):
        direction = direction + (share - change @ direction / (move @ change)) * move
    return direction
