"""The bounds over a prior that are built on a local bound h(G): one copy's, for the Jacobian G."""

from numpy.typing import ArrayLike

from holevo_sdp.bayes import cramer_rao, optimal_biased
from holevo_sdp.bayes.joint import averages, biased
from holevo_sdp.bayes.joint.models import Local, check_local
from holevo_sdp.bayes.joint.prior import JointPriorLike
from holevo_sdp.bayes.joint.study import Asked, Function, SourceLike, Study, single_parameter
from holevo_sdp.bayes.result import BayesBound, weighted
from holevo_sdp.bayes.setting import Setting
from holevo_sdp.geometry.target import Weight
from holevo_sdp.models.names import Interest


def optimal_biased_bound(
    source: SourceLike,
    prior: JointPriorLike,
    *,
    copies: ArrayLike = 1,
    weight: Weight = None,
    interest: Interest = None,
    target: Function | None = None,
    local: Local = "sld",
    tol: float | None = None,
) -> BayesBound:
    """The optimal biased bound on Tr(W MSE), which every estimator and every joint measurement obeys.

    It is the least E[|m - f|^2 + h(Dm) / n] over the estimator's mean m(x), where Dm is its Jacobian and h one copy's
    local bound. For one parameter that is the least int p ((f' + b')^2 / (n J) + b^2) dx over all biases b(x).

    Parameters
    ----------
    source : Family, callable or array_like
        A family of the parameters x. Or one copy's SLD Fisher information J, a number or a matrix (p, p), as it is or
        as a function of the parameters.
    prior : pair of floats, distribution or dict
        For one parameter, (a, b) for a uniform density or a continuous scipy.stats distribution. For several, a dict of
        those by name or a list of them, `stats.multivariate_normal` or `stats.dirichlet`.
    copies : int or array_like of int, default 1
        The number n of copies. An array gives a batch of bounds, which share the model's evaluations.
    weight : array_like or dict, optional
        W: a positive semidefinite matrix (K, K), its diagonal, or a number for each name. By default the identity.
    interest : str, int or list of them, optional
        The K wanted parameters; by default all. The rest are nuisance.
    target : callable, optional
        The function f of the parameters that is estimated, in place of `interest`. It returns one number or K.
    local : {"sld", "holevo"}
        The local bound h that it is built on. "holevo" is stronger for several wanted quantities, and needs a family.
    tol : float, optional
        The relative width that the bracket should reach: by default 1e-6, and with "holevo" 1e-4 for two parameters and
        1e-2 for more. One parameter with one wanted quantity always aims at 1e-10.

    Returns
    -------
    BayesBound
        The `value`, a bracket from a primal and a dual trial function, and the optimal `bias` as a function of x.

    Raises
    ------
    ModelError
        If an argument is invalid, or the model is not defined wherever the prior has weight.
    TooLargeError
        For more than 4 parameters.
    ConvergenceError
        If the bracket of one parameter stays wider than 1e-4. The error's `bound` holds it. For several parameters such
        a bracket is returned, and `note` says so.

    References
    ----------
    J. Liu and H. Yuan, "Valid lower bound for all estimators in quantum parameter estimation",
    New J. Phys. 18, 093009 (2016).

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> family, prior, povm = hs.examples.noon()
    >>> hs.bayes.optimal_biased_bound(family, prior, copies=[1, 5]).value.round(6)
    array([0.004161, 0.001432])
    """
    check_local(local, source, tol)
    asked = Asked(source, prior, copies, weight, interest, target)
    if (single := single_parameter(asked)) is None:
        return biased.optimal_biased(Study(asked), local, tol)
    return weighted(optimal_biased.of_one_parameter(Setting(single[0], copies, target), source), single[1])


def van_trees_bound(
    source: SourceLike,
    prior: JointPriorLike,
    *,
    copies: ArrayLike = 1,
    weight: Weight = None,
    interest: Interest = None,
    target: Function | None = None,
    local: Local = "sld",
    tol: float = 1e-6,
) -> BayesBound:
    """The van Trees bound on Tr(W MSE), which every estimator and every joint measurement obeys.

    It is Tr(W G (n E J + I)^-1 G^T), where G is the mean Jacobian of f and I the prior's own Fisher information. With
    "holevo", it is the Holevo bound of all the prior's states together with that classical information. It never
    exceeds the optimal biased bound.

    Parameters
    ----------
    source : Family, callable or array_like
        A family of the parameters x. Or one copy's SLD Fisher information J, a number or a matrix (p, p), as it is or
        as a function of the parameters.
    prior : pair of floats, distribution or dict
        For one parameter, (a, b) for a uniform density or a continuous scipy.stats distribution. For several, a dict of
        those by name or a list of them, `stats.multivariate_normal` or `stats.dirichlet`.
    copies : int or array_like of int, default 1
        The number n of copies. An array gives a batch of bounds, which share the model's evaluations.
    weight : array_like or dict, optional
        W: a positive semidefinite matrix (K, K), its diagonal, or a number for each name. By default the identity.
    interest : str, int or list of them, optional
        The K wanted parameters; by default all. The rest are nuisance.
    target : callable, optional
        The function f of the parameters that is estimated, in place of `interest`. It returns one number or K.
    local : {"sld", "holevo"}
        The local bound h that it is built on. "holevo" is stronger for several wanted quantities, and needs a family.
    tol : float
        The relative width that the bracket should reach. One parameter with one wanted quantity always aims at 1e-10.

    Returns
    -------
    BayesBound
        The `value` and an estimated bracket. If the denominator diverges the value is 0, and the `note` says so.

    Raises
    ------
    ModelError
        If an argument is invalid, or the model is not defined wherever the prior has weight.
        Also if the prior does not vanish at both ends of its range.
    ConvergenceError
        If the bracket stays wider than both `tol` and 1e-4. The error's `bound` holds it.

    References
    ----------
    R. D. Gill and B. Y. Levit, "Applications of the van Trees inequality: a Bayesian Cramer-Rao bound",
    Bernoulli 1, 59 (1995).

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> from scipy import stats
    >>> print(f"{hs.bayes.van_trees_bound(2, stats.norm(0, 0.5), copies=3).value:.6f}")
    0.100000
    """
    check_local(local, source, tol)
    asked = Asked(source, prior, copies, weight, interest, target)
    if (single := single_parameter(asked)) is None:
        return averages.van_trees(Study(asked), local, tol)
    return weighted(cramer_rao.van_trees(Setting(single[0], copies, target), source), single[1])


def averaged_cramer_rao(
    source: SourceLike,
    prior: JointPriorLike,
    *,
    copies: ArrayLike = 1,
    weight: Weight = None,
    interest: Interest = None,
    target: Function | None = None,
    local: Local = "sld",
    tol: float = 1e-6,
) -> BayesBound:
    """The local bound averaged over the prior, E h(Df) / n. Biased estimators can beat it.

    For one parameter it is int p f'^2 / (n J) dx.

    Parameters
    ----------
    source : Family, callable or array_like
        A family of the parameters x. Or one copy's SLD Fisher information J, a number or a matrix (p, p), as it is or
        as a function of the parameters.
    prior : pair of floats, distribution or dict
        For one parameter, (a, b) for a uniform density or a continuous scipy.stats distribution. For several, a dict of
        those by name or a list of them, `stats.multivariate_normal` or `stats.dirichlet`.
    copies : int or array_like of int, default 1
        The number n of copies. An array gives a batch of bounds, which share the model's evaluations.
    weight : array_like or dict, optional
        W: a positive semidefinite matrix (K, K), its diagonal, or a number for each name. By default the identity.
    interest : str, int or list of them, optional
        The K wanted parameters; by default all. The rest are nuisance.
    target : callable, optional
        The function f of the parameters that is estimated, in place of `interest`. It returns one number or K.
    local : {"sld", "holevo"}
        The local bound h that it is built on. "holevo" is stronger for several wanted quantities, and needs a family.
    tol : float
        The relative width that the bracket should reach. One parameter with one wanted quantity always aims at 1e-10.

    Returns
    -------
    BayesBound
        The `value` and an estimated bracket. If the integral diverges the value is inf, and the `note` says so.

    Raises
    ------
    ModelError
        If an argument is invalid, or the model is not defined wherever the prior has weight.
    ConvergenceError
        If the bracket stays wider than both `tol` and 1e-4. The error's `bound` holds it.

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> family, prior, povm = hs.examples.noon()
    >>> print(f"{hs.bayes.averaged_cramer_rao(family, prior, copies=5).value:.6f}")
    0.002000
    """
    check_local(local, source, tol)
    asked = Asked(source, prior, copies, weight, interest, target)
    if (single := single_parameter(asked)) is None:
        return averages.averaged(Study(asked), local, tol)
    return weighted(cramer_rao.averaged(Setting(single[0], copies, target), source), single[1])
