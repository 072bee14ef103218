"""Bounds on the mean square error of one parameter, averaged over a prior. Biased estimators obey them too."""

from holevo_sdp.bayes.cramer_rao import averaged_cramer_rao, van_trees_bound
from holevo_sdp.bayes.mmse import mmse
from holevo_sdp.bayes.optimal_biased import optimal_biased_bound
from holevo_sdp.bayes.personick import personick_bound
from holevo_sdp.bayes.result import BayesBound
from holevo_sdp.bayes.ziv_zakai import ziv_zakai_bound

__all__ = [
    "BayesBound",
    "averaged_cramer_rao",
    "mmse",
    "optimal_biased_bound",
    "personick_bound",
    "van_trees_bound",
    "ziv_zakai_bound",
]
