"""The least mean square error of one quantity over a prior of one parameter, on the adaptive mesh.

Measuring Personick's observable S, in the letters of `moments`, and reporting its eigenvalue costs E f^2 - tr(D S).
"""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from holevo_sdp.arrays import EPS, Array
from holevo_sdp.bayes.moments import block_moments
from holevo_sdp.bayes.path import Accuracy, Path
from holevo_sdp.bayes.prior import Prior
from holevo_sdp.bayes.readout import Ensemble, best_measurement
from holevo_sdp.bayes.result import BayesBound, around, bayes_bound
from holevo_sdp.bayes.setting import Function, Setting
from holevo_sdp.bayes.states import converged, state_errors
from holevo_sdp.mesh import ORDER, Mesh, nodes
from holevo_sdp.models.families.family import Family

_MAX_NODES = 4096


def least_error(family: Family, prior: Prior, copies: ArrayLike, target: Function | None) -> BayesBound:
    setting = Setting(prior, copies, target)
    path = Path(family, setting.prior.centre)

    def evaluate(mesh: Mesh) -> tuple[Array, tuple[Ensemble, Accuracy]]:
        p, f, _ = setting.values(mesh)
        factors, accuracy = path.factors(nodes(mesh.edges))
        ensemble = Ensemble(factors, (p * mesh.weights).ravel(), f.reshape(-1, 1), np.array([setting.offset]))
        # The most copies go first, so that a refusal comes at once.
        gains = {count: _gain(ensemble, int(count)) for count in sorted(set(setting.copies), reverse=True)}
        return ensemble.second_moments.item() - np.array([gains[count] for count in setting.copies]), (
            ensemble,
            accuracy,
        )

    mesh, mesh_error = setting.resolving_states(path)
    most_cells = max(_MAX_NODES // ORDER, 2 * len(mesh.halves))
    _, values, change, (ensemble, accuracy) = converged(setting, mesh, evaluate, most_cells)
    variance = ensemble.second_moments.item()
    error = change + mesh_error * values
    # The value is a difference from the prior's variance, and so has the rounding of that.
    rounding = 16 * EPS * variance
    widened = around(values, error + rounding + state_errors(accuracy, setting.copies, values, variance))
    return bayes_bound(
        "Personick",
        setting.shape,
        around(values, error),
        widened,
        variance=variance,
        build_measurement=partial(best_measurement, ensemble, setting.copies, np.ones((1, 1))),
        matrix=np.maximum(widened.lower, 0).reshape(*setting.shape, 1, 1),
    )


def _gain(ensemble: Ensemble, copies: int) -> float:
    return sum(block.gains.item().real for block in block_moments(*ensemble[:3], copies))
