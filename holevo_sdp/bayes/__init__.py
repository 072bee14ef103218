"""Bounds on the mean square error of some parameters, averaged over a prior. Biased estimators obey them too."""

from holevo_sdp.bayes.joint.prior import Angle, Samples
from holevo_sdp.bayes.local_bounds import averaged_cramer_rao, optimal_biased_bound, van_trees_bound
from holevo_sdp.bayes.mmse import mmse
from holevo_sdp.bayes.moment_bounds import holevo_bound, least_risk, nagaoka_hayashi_bound, personick_bound
from holevo_sdp.bayes.posterior import Posterior, posterior
from holevo_sdp.bayes.result import BayesBound
from holevo_sdp.bayes.ziv_zakai import ziv_zakai_bound

__all__ = [
    "Angle",
    "BayesBound",
    "Posterior",
    "Samples",
    "averaged_cramer_rao",
    "holevo_bound",
    "least_risk",
    "mmse",
    "nagaoka_hayashi_bound",
    "optimal_biased_bound",
    "personick_bound",
    "posterior",
    "van_trees_bound",
    "ziv_zakai_bound",
]
