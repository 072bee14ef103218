"""The bounds from the prior's moments.

In rising order they are Personick's, Holevo's, that of Nagaoka and Hayashi, and the least risk. For one wanted quantity
they are all the same.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from holevo_sdp.bayes import personick
from holevo_sdp.bayes.joint import risks
from holevo_sdp.bayes.joint.prior import JointPriorLike
from holevo_sdp.bayes.joint.study import Asked, Function, Study, single_parameter
from holevo_sdp.bayes.path import require_family
from holevo_sdp.bayes.result import BayesBound, weighted
from holevo_sdp.bounds.settings import SolverName, check_settings
from holevo_sdp.geometry.target import Weight
from holevo_sdp.models.families.family import Family
from holevo_sdp.models.inputs import as_between
from holevo_sdp.models.names import Interest
from holevo_sdp.threads import one_thread


@one_thread()
def personick_bound(
    family: Family,
    prior: JointPriorLike,
    *,
    copies: ArrayLike = 1,
    weight: Weight = None,
    interest: Interest = None,
    target: Function | None = None,
    tol: float = 1e-6,
) -> BayesBound:
    """Personick's bound on Tr(W MSE), for any estimator and any measurement, joint ones included.

    For the joint state rho of the n copies, let rho_0 = E rho and rho_0 S_k + S_k rho_0 = 2 E f_k rho. The matrix of
    mean square errors is at least E f f^T - Re tr(S_j rho_0 S_k). For one wanted quantity, measuring S attains that,
    whatever the nuisance parameters.

    Parameters
    ----------
    family : Family
        The state of one copy as a function of the parameters x.
    prior : pair of floats, distribution, dict or Samples
        For one parameter, (a, b) for a uniform density or a continuous scipy.stats distribution. For several, a dict of
        those by name or a list of them, `stats.multivariate_normal`, `stats.dirichlet` or `Samples`.
    copies : int or array_like of int, default 1
        The number n of copies. An array gives a batch of bounds, which share the model's evaluations.
    weight : array_like or dict, optional
        W: a positive semidefinite matrix (K, K), its diagonal, or a number for each name. By default the identity.
    interest : str, int or list of them, optional
        The K wanted parameters; by default all. The rest are nuisance.
    target : callable, optional
        The function f of the parameters that is estimated, in place of `interest`. It returns one number or K.
    tol : float
        The relative width that the bracket should reach. One parameter with one wanted quantity always aims at 1e-10.

    Returns
    -------
    BayesBound
        The `value`, an estimated bracket, and the `matrix` bound. For one wanted quantity its `measurement` is that of
        S, whose `estimates` are the values to report, and whose `covariance` is their mean square error.

    Raises
    ------
    ModelError
        If an argument is invalid, the prior lacks a parameter or has weight where the family has no state, or a wanted
        quantity has no finite variance.
    TooLargeError
        Beyond 300 mixed qubits or a million copies, or else if the copies' blocks have over 1024 levels.
    ConvergenceError
        If the bracket stays wider than both `tol` and 1e-4. The error's `bound` holds it.

    References
    ----------
    S. Personick, "Application of quantum estimation theory to analog communication over quantum channels",
    IEEE Trans. Inf. Theory 17, 240 (1971).

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> family, prior, povm = hs.examples.noon()
    >>> print(f"{hs.bayes.personick_bound(family, prior, copies=5).value:.6f}")
    0.001436
    """
    asked = Asked(family, prior, copies, weight, interest, target)
    return _bound(risks.PERSONICK, asked, risks.Settings("auto", tol))


@one_thread()
def holevo_bound(
    family: Family,
    prior: JointPriorLike,
    *,
    copies: ArrayLike = 1,
    weight: Weight = None,
    interest: Interest = None,
    target: Function | None = None,
    solver: SolverName = "auto",
    tol: float = 1e-6,
) -> BayesBound:
    """The Bayesian Holevo bound on Tr(W MSE), for any estimator and any measurement, joint ones included.

    With rho_0 = E rho and D_k = E f_k rho for the joint state of the n copies, and with W = 1, it is

        E |f|^2 + min over Hermitian X_k of (Tr Re Z + |Im Z|_1 - 2 sum_k tr(D_k X_k)),    Z_jk = tr(X_j rho_0 X_k).

    Parameters
    ----------
    family : Family
        The state of one copy as a function of the parameters x.
    prior : pair of floats, distribution, dict or Samples
        For one parameter, (a, b) for a uniform density or a continuous scipy.stats distribution. For several, a dict of
        those by name or a list of them, `stats.multivariate_normal`, `stats.dirichlet` or `Samples`.
    copies : int or array_like of int, default 1
        The number n of copies. An array gives a batch of bounds, which share the model's evaluations.
    weight : array_like or dict, optional
        W: a positive semidefinite matrix (K, K), its diagonal, or a number for each name. By default the identity.
    interest : str, int or list of them, optional
        The K wanted parameters; by default all. The rest are nuisance.
    target : callable, optional
        The function f of the parameters that is estimated, in place of `interest`. It returns one number or K.
    solver : {"auto", "clarabel", "scs"}
        "auto" for the structured solver, or the solver for the SDP in cvxpy.
    tol : float
        The relative width that the bracket should reach. One parameter with one wanted quantity always aims at 1e-10.

    Returns
    -------
    BayesBound
        The `value`, and a checked bracket that is widened by an estimate of the integration's error.

    Raises
    ------
    ModelError
        If an argument is invalid, the prior lacks a parameter or has weight where the family has no state, or a wanted
        quantity has no finite variance.
    TooLargeError
        Beyond 300 mixed qubits or a million copies, or else if the copies' blocks have over 1024 levels.
    ConvergenceError
        If the bracket stays wider than both `tol` and 1e-4. The error's `bound` holds it.

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> plane = hs.Family(lambda x, y: hs.examples.bloch_qubit(x, y, 0.6))
    >>> print(f"{hs.bayes.holevo_bound(plane, [(-0.4, 0.4)] * 2, copies=4).value:.6f}")
    0.093349
    """
    asked = Asked(family, prior, copies, weight, interest, target)
    return _bound(risks.HOLEVO, asked, risks.Settings(solver, tol))


@one_thread()
def nagaoka_hayashi_bound(
    family: Family,
    prior: JointPriorLike,
    *,
    copies: ArrayLike = 1,
    weight: Weight = None,
    interest: Interest = None,
    target: Function | None = None,
    solver: SolverName = "auto",
    tol: float = 1e-6,
) -> BayesBound:
    """The Bayesian Nagaoka-Hayashi bound on Tr(W MSE), for any estimator and any measurement, joint ones included.

    With rho_0 = E rho and D_k = E f_k rho for the joint state of the n copies, and with W = 1, it is

        E |f|^2 + min of sum_k (tr(rho_0 L_kk) - 2 tr(D_k X_k)),    subject to    [L_jk] >= [X_j X_k],

    over Hermitian X_k and L_jk = L_kj.

    Parameters
    ----------
    family : Family
        The state of one copy as a function of the parameters x.
    prior : pair of floats, distribution, dict or Samples
        For one parameter, (a, b) for a uniform density or a continuous scipy.stats distribution. For several, a dict of
        those by name or a list of them, `stats.multivariate_normal`, `stats.dirichlet` or `Samples`.
    copies : int or array_like of int, default 1
        The number n of copies. An array gives a batch of bounds, which share the model's evaluations.
    weight : array_like or dict, optional
        W: a positive semidefinite matrix (K, K), its diagonal, or a number for each name. By default the identity.
    interest : str, int or list of them, optional
        The K wanted parameters; by default all. The rest are nuisance.
    target : callable, optional
        The function f of the parameters that is estimated, in place of `interest`. It returns one number or K.
    solver : {"auto", "clarabel", "scs"}
        "auto" for the structured solver, or the solver for the SDP in cvxpy.
    tol : float
        The relative width that the bracket should reach. One parameter with one wanted quantity always aims at 1e-10.

    Returns
    -------
    BayesBound
        The `value`, and a checked bracket that is widened by an estimate of the integration's error.

    Raises
    ------
    ModelError
        If an argument is invalid, the prior lacks a parameter or has weight where the family has no state, or a wanted
        quantity has no finite variance.
    TooLargeError
        Beyond 300 mixed qubits or a million copies, or else if the copies' blocks have over 1024 levels.
        Also if (K + 1) times the rank of one block exceeds 2048.
    ConvergenceError
        If the bracket stays wider than both `tol` and 1e-4. The error's `bound` holds it.

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> plane = hs.Family(lambda x, y: hs.examples.bloch_qubit(x, y, 0.6))
    >>> print(f"{hs.bayes.nagaoka_hayashi_bound(plane, [(-0.4, 0.4)] * 2, copies=4).value:.6f}")
    0.093525
    """
    asked = Asked(family, prior, copies, weight, interest, target)
    return _bound(risks.NAGAOKA_HAYASHI, asked, risks.Settings(solver, tol))


@one_thread()
def least_risk(
    family: Family,
    prior: JointPriorLike,
    *,
    copies: ArrayLike = 1,
    weight: Weight = None,
    interest: Interest = None,
    target: Function | None = None,
    solver: SolverName = "auto",
    tol: float = 1e-6,
    effort: float = 1,
) -> BayesBound:
    """The least Tr(W MSE) of any joint measurement and any estimator, with the best measurement found.

    It is the minimum over all POVMs E_m on the n copies of E |f|^2 - sum_m |tr(D E_m)|^2 / tr(rho_0 E_m), for W = 1,
    rho_0 = E rho and D_k = E f_k rho. The search is seeded, so the result is the same on every run.

    Parameters
    ----------
    family : Family
        The state of one copy as a function of the parameters x.
    prior : pair of floats, distribution, dict or Samples
        For one parameter, (a, b) for a uniform density or a continuous scipy.stats distribution. For several, a dict of
        those by name or a list of them, `stats.multivariate_normal`, `stats.dirichlet` or `Samples`.
    copies : int or array_like of int, default 1
        The number n of copies. An array gives a batch of bounds, which share the model's evaluations.
    weight : array_like or dict, optional
        W: a positive semidefinite matrix (K, K), its diagonal, or a number for each name. By default the identity.
    interest : str, int or list of them, optional
        The K wanted parameters; by default all. The rest are nuisance.
    target : callable, optional
        The function f of the parameters that is estimated, in place of `interest`. It returns one number or K.
    solver : {"auto", "clarabel", "scs"}
        Where the lower end comes from, as for `most_informative_bound`.
    tol : float
        The relative width that the bracket should reach. One that stays wider is returned, and `note` says so.
    effort : float
        Multiplies the rounds of the search and the cells of the proof.

    Returns
    -------
    BayesBound
        Its `lower` holds for every measurement, and its `measurement` reaches its `upper`. The `estimates` of that are
        the values to report, and its `covariance` is their matrix of mean square errors. A classical family of several
        parameters has the `estimator` from the outcomes' counts in its place.

    Raises
    ------
    ModelError
        If an argument is invalid, the prior lacks a parameter or has weight where the family has no state, or a wanted
        quantity has no finite variance.
    TooLargeError
        Beyond 300 mixed qubits or a million copies, or else if the copies' blocks have over 1024 levels.
        For several wanted quantities, also if one block has over 128.

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> plane = hs.Family(lambda x, y: hs.examples.bloch_qubit(x, y, 0.6))
    >>> print(f"{hs.bayes.least_risk(plane, [(-0.4, 0.4)] * 2, copies=4).value:.6f}")
    0.093528
    """
    asked = Asked(family, prior, copies, weight, interest, target)
    return _bound(risks.LEAST_RISK, asked, risks.Settings(solver, tol, as_between(effort, "effort", 0, np.inf)))


def _bound(name: str, asked: Asked, settings: risks.Settings) -> BayesBound:
    check_settings(settings.solver, settings.tol)
    family = require_family(asked.source)
    if (single := single_parameter(asked)) is None:
        return risks.from_moments(name, Study(asked), settings)
    prior, weight = single
    return replace(weighted(personick.least_error(family, prior, asked.copies, asked.target), weight), name=name)
