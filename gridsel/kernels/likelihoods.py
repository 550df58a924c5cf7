"""One count's log-likelihood and its derivatives, in the linear predictor eta and the dispersion phi.

The negative binomial has variance mu (1 + phi mu), and the beta-binomial has phi = 1 / (a + b). Written as
finite products, both are smooth at phi = 0, where they are the Poisson and the binomial.
"""

import math
from typing import NamedTuple

from gridsel.kernels.compiler import step

# A running product is moved into its logarithm when it leaves this range, long before it could overflow.
_SMALLEST_PRODUCT = 1e-100
_LARGEST_PRODUCT = 1e100
# Below this, a power series replaces a difference that would lose its digits.
_SERIES_BELOW = 1e-3


class Terms(NamedTuple):
    """What one count adds to the log-likelihood L and to its derivatives, and the count's own moments."""

    loglik: float  # without the part that depends on neither eta nor phi
    eta_gradient: float  # dL / d eta
    phi_gradient: float  # dL / d phi
    eta_information: float  # -d²L / d eta²
    mixed_information: float  # -d²L / d eta d phi
    phi_information: float  # -d²L / d phi²
    mean: float
    variance: float


class _Rising(NamedTuple):
    """R = ln(a (a + phi) (a + 2 phi) ...) and its derivatives. With d = a + j phi, each is a sum over j."""

    log: float  # of ln d
    a_gradient: float  # of 1 / d, which is dR / da
    phi_gradient: float  # of j / d
    a_information: float  # of 1 / d², which is -d²R / da²
    mixed_information: float  # of j / d²
    phi_information: float  # of j² / d²


@step
def _rising(a: float, phi: float, factors: float) -> _Rising:
    """For a product of so many `factors`. They are multiplied up, because a logarithm of each would be slow."""
    log = 0.0
    product = 1.0
    a_gradient = 0.0
    phi_gradient = 0.0
    a_information = 0.0
    mixed_information = 0.0
    phi_information = 0.0
    for j in range(int(factors)):
        d = a + j * phi
        product *= d
        if not _SMALLEST_PRODUCT < product < _LARGEST_PRODUCT:
            log += math.log(product)
            product = 1.0
        inverse = 1.0 / d
        a_gradient += inverse
        phi_gradient += j * inverse
        a_information += inverse * inverse
        mixed_information += j * inverse * inverse
        phi_information += (j * inverse) ** 2
    log += math.log(product)
    return _Rising(log, a_gradient, phi_gradient, a_information, mixed_information, phi_information)


@step
def unbounded(y: float, eta: float, phi: float, dispersed: bool) -> Terms:
    """The terms of a Poisson count or, if `dispersed`, of a negative binomial one. The mean is mu = exp(eta).

    With u = phi mu, L = R + y (eta - ln(1 + u)) - ln(1 + u) / phi, where R has a = 1 and y factors. The last term is
    written as mu (u h + 1 / (1 + u)), with h = (ln(1 + u) - u / (1 + u)) / u², so that phi may be 0.
    """
    mu = math.exp(eta)
    if not dispersed:
        return Terms(
            loglik=y * eta - mu,
            eta_gradient=y - mu,
            phi_gradient=0.0,
            eta_information=mu,
            mixed_information=0.0,
            phi_information=0.0,
            mean=mu,
            variance=mu,
        )

    rising = _rising(1.0, phi, y)
    u = phi * mu
    damping = 1.0 / (1.0 + u)
    log_inflation = math.log1p(u)
    if u < _SERIES_BELOW:
        # h = 1/2 - 2u/3 + 3u²/4 - 4u³/5 + ...
        h = 0.5 - u * (2.0 / 3.0 - u * (0.75 - 0.8 * u))
        h_slope = -2.0 / 3.0 + u * (1.5 - 2.4 * u)
    else:
        h = (log_inflation - u * damping) / (u * u)
        h_slope = (damping * damping - 2.0 * h) / u
    loglik = rising.log + y * (eta - log_inflation) - mu * (u * h + damping)
    phi_gradient = rising.phi_gradient + mu * mu * h - y * mu * damping
    phi_information = rising.phi_information - mu**3 * h_slope - y * (mu * damping) ** 2
    weight = mu * damping * damping
    return Terms(
        loglik=loglik,
        eta_gradient=(y - mu) * damping,
        phi_gradient=phi_gradient,
        eta_information=weight * (1.0 + phi * y),
        mixed_information=weight * (y - mu),
        phi_information=phi_information,
        mean=mu,
        variance=mu * (1.0 + u),
    )


@step
def bounded(y: float, trials: float, eta: float, phi: float, dispersed: bool) -> Terms:
    """The terms of a binomial count or, if `dispersed`, of a beta-binomial one.

    A trial succeeds with the chance p = 1 / (1 + exp(-eta)), and q = 1 - p, so that dp / d eta = p q. With
    dispersion, L = R(a = p, y factors) + R(a = q, trials - y factors) - R(a = 1, trials factors).
    """
    # The odds of the rarer outcome cannot overflow, and give its chance without a subtraction.
    rarer_odds = math.exp(-abs(eta))
    likelier = 1.0 / (1.0 + rarer_odds)
    if eta > 0:
        p = likelier
        q = rarer_odds * likelier
    else:
        p = rarer_odds * likelier
        q = likelier
    pq = p * q
    if not dispersed:
        minus_log_q = max(eta, 0.0) + math.log1p(rarer_odds)
        return Terms(
            loglik=y * eta - trials * minus_log_q,
            eta_gradient=y * q - (trials - y) * p,
            phi_gradient=0.0,
            eta_information=trials * pq,
            mixed_information=0.0,
            phi_information=0.0,
            mean=trials * p,
            variance=trials * pq,
        )

    hits = _rising(p, phi, y)
    misses = _rising(q, phi, trials - y)
    both = _rising(1.0, phi, trials)
    eta_gradient = (hits.a_gradient - misses.a_gradient) * pq
    return Terms(
        loglik=hits.log + misses.log - both.log,
        eta_gradient=eta_gradient,
        phi_gradient=hits.phi_gradient + misses.phi_gradient - both.phi_gradient,
        eta_information=(hits.a_information + misses.a_information) * pq * pq - eta_gradient * (q - p),
        mixed_information=(hits.mixed_information - misses.mixed_information) * pq,
        phi_information=hits.phi_information + misses.phi_information - both.phi_information,
        mean=trials * p,
        variance=trials * pq * (1.0 + trials * phi) / (1.0 + phi),
    )
