"""Tests of symmetry on a kernel mean embedding, made linear in the rows by random Fourier features."""

import math

import numpy as np
from scipy.special import chdtrc

from selbias_checks.selection.numerics.shape import Floats

_FEATURES = 96
"""Random frequencies. The test is valid with any number, and its time grows with them."""
_CENTRE_STEPS = 8
"""Each moves the centre by at most half a standard deviation, so they reach any that the rows could have."""
_FREQUENCIES = (0.4, 1.2)
"""In inverse standard deviations. Slower waves see only the mean, and faster ones only noise."""


def asymmetry_p_value(y: Floats, rng: np.random.Generator) -> float:
    """The p-value against "whitened rows y are symmetric about some centre".

    About the true centre every `sin(w . y)` has mean zero. The centre is fitted to these means, and what the fit
    could have absorbed is projected out of their covariance.
    """
    d = y.shape[1]
    count = _FEATURES + 2 * d
    frequencies = rng.normal(size=(d, count)) * np.geomspace(*_FREQUENCIES, count) / math.sqrt(d)
    angles = (y @ frequencies).astype(np.float32)
    sines, cosines = np.sin(angles), np.cos(angles)
    embedding = cosines.mean(axis=0, dtype=float) + 1j * sines.mean(axis=0, dtype=float)
    centre = np.zeros(d)
    for _ in range(_CENTRE_STEPS):
        shifted = embedding * np.exp(-1j * centre @ frequencies)
        slopes = (frequencies * shifted.real).T
        centre += np.linalg.lstsq(slopes, shifted.imag, rcond=None)[0].clip(-0.5, 0.5)
    phase = (centre @ frequencies).astype(np.float32)
    basis = np.linalg.qr(slopes)[0]
    return _zero_mean_p_value(sines * np.cos(phase) - cosines * np.sin(phase), np.eye(len(basis)) - basis @ basis.T)


def _zero_mean_p_value(features: Floats, projection: Floats) -> float:
    """For `n |projection @ mean|^2`, a weighted sum of chi-squares, matched on three moments to a single one."""
    n = len(features)
    mean = projection @ features.mean(axis=0, dtype=float)
    variances = np.linalg.eigvalsh(projection @ (features.T @ features).astype(float) @ projection / n).clip(min=0)
    first, second, third = (np.sum(variances**power) for power in (1, 2, 3))
    if not third > 1e-36:
        return 1.0
    freedom = second**3 / third**2
    return float(chdtrc(freedom, max((n * mean @ mean - first) * math.sqrt(freedom / second) + freedom, 0)))
