"""How the cost falls with many uses.

As s grows, only the z with beta = 0 are left. If G sees one of them, cost(inf) is positive and the error falls as 1 /
N. Otherwise it may fall as 1 / N^2, with a constant from the term of A in beta alone. That test needs no iteration.
"""

from typing import NamedTuple

import numpy as np

from holevo_sdp.arrays import EPS, Array, norm
from holevo_sdp.solvers.channel.cost import Task, costs
from holevo_sdp.solvers.channel.problem import rows_of
from holevo_sdp.solvers.channel.sensor import Sensor, Whitened

# A beta that is this share of an image, after the weight sqrt(s), changes the cost by the square of that.
_UNNOTICED = 1e-2


class Asymptote(NamedTuple):
    """The cost is at least a constant between `lower` and `upper`, over N to this `power`.

    The channel's errors would have to be `margin` times as large to change that by its own size. The betas that count
    as zero are known to `doubt`, where 1 is the size of an image.
    """

    power: int
    lower: float
    upper: float
    margin: float
    doubt: float


def asymptote(sensor: Sensor, errors: Array, task: Task, safety: float) -> Asymptote:
    """The betas have these `errors` (m,). A number counts as nonzero above `safety` times its error."""
    whitened = Whitened.of(sensor)
    sizes = np.hypot(norm(rows_of(sensor.images, 1)), norm(rows_of(sensor.betas, 1)))
    noise = norm(whitened.change * (errors + 4 * EPS * sizes)) + EPS * len(sizes) ** 0.5
    has_beta = whitened.beta_sizes > safety * noise
    seen, doubt = norm(whitened.change[:, : sensor.parameters] @ task.target.T), noise[~has_beta].max(initial=0)
    without, kept = norm(seen[~has_beta]), whitened.only(has_beta)
    if without > safety * EPS * norm(seen):
        # An error turns the coordinates without beta towards each of the others, by that error over its beta.
        clearance = without / (norm(noise[~has_beta]) * norm(seen[has_beta] / kept.beta_sizes) + EPS * norm(seen))
        surely = (kept.beta_sizes / noise[has_beta]).min(initial=clearance)
        standard = _standard(whitened, has_beta, task, doubt)
        if max(clearance, standard.margin) > safety:
            return standard._replace(margin=max(surely, standard.margin))

    betas_alone = kept.sensor._replace(images=kept.sensor.images[:, :0])
    solved = costs(kept._replace(sensor=betas_alone, image_sizes=0 * kept.image_sizes), task, np.ones(1))
    # Each coordinate's share of the constant is known as well as its beta is.
    shares = (seen[has_beta] / kept.beta_sizes) ** 2
    margin = shares.sum() / (shares @ (noise[has_beta] / kept.beta_sizes))
    return Asymptote(2, solved.lower[0], solved.upper[0], margin, doubt)


def _standard(whitened: Whitened, has_beta: Array, task: Task, doubt: float) -> Asymptote:
    """cost(inf). Its error shows at the largest s at which a beta of the size `doubt` still goes unnoticed.

    That is a closer estimate than the faintest beta gives, which the optimum may not feel. The rows of beta hold
    |lambda|^2 / s of the cost there, where lambda is the multiplier of beta = 0.
    """
    solved = costs(whitened.only(~has_beta), task, np.zeros(1))
    finite = costs(whitened, task._replace(solver="auto"), np.array([_UNNOTICED / doubt]) ** 2)
    error = max(finite.lower[0] / solved.upper[0] - 1, 0) + 2 * _UNNOTICED * np.sqrt(finite.tails[0] / finite.upper[0])
    return Asymptote(1, solved.lower[0], solved.upper[0], 1 / (error + doubt), doubt)
