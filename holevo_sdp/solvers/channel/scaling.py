"""How the cost falls with many uses.

As s grows, only the z with beta = 0 are left. If G sees one of them, cost(inf) is positive and the error falls as 1 /
N. Otherwise it may fall as 1 / N^2, with a constant from the term of A in beta alone. That test needs no iteration.
"""

from typing import NamedTuple

import numpy as np

from holevo_sdp.arrays import EPS, Array, norm, reciprocal
from holevo_sdp.solvers.channel.cost import Task, costs
from holevo_sdp.solvers.channel.problem import rows_of
from holevo_sdp.solvers.channel.sensor import Sensor, Whitened


class Asymptote(NamedTuple):
    """The cost is at least a constant between `lower` and `upper`, over N to this `power`.

    The least of the numbers that decided this and count as nonzero is `margin` times its error. Those that count as
    zero are known to `doubt`, where 1 is the size of an image.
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
    margin, doubt = (whitened.beta_sizes / noise)[has_beta].min(initial=np.inf), noise[~has_beta].max(initial=0)

    # An error turns the coordinates without beta towards each of the others, by that error over its beta.
    seen = norm(whitened.change[:, : sensor.parameters] @ task.target.T)
    without = norm(seen[~has_beta])
    without_error = norm(noise[~has_beta]) * norm((seen * reciprocal(whitened.beta_sizes))[has_beta]) + EPS * norm(seen)
    if without > safety * without_error:
        solved = costs(whitened.only(~has_beta), task, np.zeros(1))
        return Asymptote(1, solved.lower[0], solved.upper[0], min(margin, without / without_error), doubt)

    kept = whitened.only(has_beta)
    betas_alone = kept._replace(
        sensor=kept.sensor._replace(images=kept.sensor.images[:, :0]), image_sizes=0 * kept.image_sizes
    )
    solved = costs(betas_alone, task, np.ones(1))
    return Asymptote(2, solved.lower[0], solved.upper[0], margin, doubt)
