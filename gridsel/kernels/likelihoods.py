"""One count's log-likelihood and its derivatives, in the linear predictor eta and the dispersion phi.

The negative binomial has variance mu (1 + phi mu), and the beta-binomial has phi = 1 / (a + b). Written as
finite products, both are smooth at phi = 0, where they are the Poisson and the binomial. Each function returns
the log-likelihood without its constant; its derivatives d/d eta and d/d phi; the negatives of the second
derivatives in (eta, eta), (eta, phi) and (phi, phi); and the count's mean and variance.
"""

import math

from gridsel.kernels.compiler import step

Terms = tuple[float, float, float, float, float, float, float, float]


@step
def _rising(a: float, phi: float, count: float) -> tuple[float, float, float, float, float, float]:
    """With d = a + j phi, the sums over j < count of ln d, 1/d, j/d, 1/d², j/d² and j²/d²."""
    logs, product, one, linear, square, mixed, quadratic = 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0
    for j in range(int(count)):
        d = a + j * phi
        product *= d
        if not 1e-100 < product < 1e100:
            logs, product = logs + math.log(product), 1.0
        inverse = 1.0 / d
        one += inverse
        linear += j * inverse
        square += inverse * inverse
        mixed += j * inverse * inverse
        quadratic += (j * inverse) ** 2
    return logs + math.log(product), one, linear, square, mixed, quadratic


@step
def unbounded(y: float, eta: float, phi: float, dispersed: bool) -> Terms:
    mu = math.exp(eta)
    if not dispersed:
        return y * eta - mu, y - mu, 0.0, mu, 0.0, 0.0, mu, mu
    logs, _, linear, _, _, quadratic = _rising(1.0, phi, y)
    u = phi * mu
    rest, log = 1.0 / (1.0 + u), math.log1p(u)
    # a = (ln(1 + u) - u / (1 + u)) / u² and its slope, by their series where the difference would cancel.
    if u < 1e-3:
        a, slope = 0.5 - u * (2.0 / 3.0 - u * (0.75 - 0.8 * u)), -2.0 / 3.0 + u * (1.5 - 2.4 * u)
    else:
        a = (log - u * rest) / (u * u)
        slope = (rest * rest - 2.0 * a) / u
    value = logs + y * (eta - log) - mu * (u * a + rest)
    by_phi, curve = linear + mu * mu * a - y * mu * rest, quadratic - mu**3 * slope - y * (mu * rest) ** 2
    weight = mu * rest * rest
    return value, (y - mu) * rest, by_phi, weight * (1.0 + phi * y), weight * (y - mu), curve, mu, mu * (1.0 + u)


@step
def bounded(y: float, trials: float, eta: float, phi: float, dispersed: bool) -> Terms:
    small = math.exp(-abs(eta))
    likelier = 1.0 / (1.0 + small)
    p, q = (likelier, small * likelier) if eta > 0 else (small * likelier, likelier)
    spread = p * q
    if not dispersed:
        value = y * eta - trials * (max(eta, 0.0) + math.log1p(small))
        return value, y * q - (trials - y) * p, 0.0, trials * spread, 0.0, 0.0, trials * p, trials * spread
    hit, miss, both = _rising(p, phi, y), _rising(q, phi, trials - y), _rising(1.0, phi, trials)
    by_eta = (hit[1] - miss[1]) * spread
    return (
        hit[0] + miss[0] - both[0],
        by_eta,
        hit[2] + miss[2] - both[2],
        (hit[3] + miss[3]) * spread * spread - by_eta * (q - p),
        (hit[4] - miss[4]) * spread,
        hit[5] + miss[5] - both[5],
        trials * p,
        trials * spread * (1.0 + trials * phi) / (1.0 + phi),
    )
