"""A function is known by what decides its results, and by nothing else."""

import pytest

from holevo_sdp.sweeps.fingerprints import fingerprint

SCRIPT = """
import collections, functools, threading
import numpy as np, scipy.interpolate
from scipy.special import erf as step
import holevo_sdp as hs

shape, lock, log = np.sin, threading.Lock(), []
Noise = collections.namedtuple("Noise", "white pink")
noise, table = Noise(1, 2), scipy.interpolate.CubicSpline([0, 1, 2], [0, 1, 4])
flip = hs.Channel.from_kraus([np.eye(2)], [[np.diag([0, 1j])]])

class Scaled:
    def __init__(self, function, scale):
        functools.update_wrapper(self, function)
        self.scale = scale

    def __call__(self, x):
        return self.scale * self.__wrapped__(x)

def factorial(n):
    return n * factorial(n - 1) if n else 1

scaled = Scaled(factorial, 3)

def build(is_used=False):
    if is_used:
        never_assigned = 1

    def f(x):
        log.append(x)
        with lock:
            flip([1, 0])
            return step(x) + shape(x) + f.cap + noise.white + scaled(2) + table(x) + (is_used and never_assigned)

    f.cap = 0.5
    return f

f = build()
"""


def function_of(script):
    exec(script, namespace := {"__name__": "__main__"})
    return namespace["f"]


@pytest.mark.parametrize(
    "edit",
    [
        ("erf as", "erfc as"),
        ("np.sin", "np.tanh"),
        ("white pink", "pink white"),
        ("cap = 0.5", "cap = 0.6"),
        ("factorial, 3", "factorial, 4"),
        ("else 1", "else 2"),
        ("[0, 1, 4]", "[0, 1, 5]"),
        ("[0, 1j]", "[0, 2j]"),
    ],
)
def test_an_edit_shows(edit):
    assert fingerprint(function_of(SCRIPT.replace(*edit))) != fingerprint(function_of(SCRIPT))


def test_comments_and_calls_do_not():
    tidied = function_of(SCRIPT.replace("    def f(x):", '    # Why.\n\n    def f(x):\n        """What."""'))
    tidied(0.3)
    assert fingerprint(tidied) == fingerprint(function_of(SCRIPT))
