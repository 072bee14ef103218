"""QuanEstimation's pure-Python bounds, imported without the Julia runtime that its package starts."""

import importlib
import importlib.util
import sys
from pathlib import Path
from types import ModuleType
from unittest.mock import MagicMock

import numpy as np


def _load(name):
    return importlib.import_module(f"quanestimation.base.{name}")


_root = Path(importlib.util.find_spec("quanestimation").origin).parent
sys.modules["juliacall"] = MagicMock()
for _name, _folder in (("quanestimation", _root), ("quanestimation.base", _root / "base")):
    sys.modules[_name] = ModuleType(_name)
    sys.modules[_name].__path__ = [str(_folder)]

_asymptotic = _load("AsymptoticBound.AnalogCramerRao")
_bayesian = (
    _load("BayesianBound.BayesCramerRao"),
    _load("BayesianBound.ZivZakai"),
    _load("BayesianBound.BayesEstimation"),
)


def holevo(rho, drho, weight):
    return _asymptotic.HCRB(rho, list(drho), weight)


def nagaoka_hayashi(rho, drho, weight):
    return _asymptotic.NHB(rho, list(drho), weight)


def optimal_biased(x, prior, rho, drho, second):
    return _bayesian[0].OBB([x], prior, 0 * prior, list(rho), [[d] for d in drho], [[d] for d in second])


def ziv_zakai(x, prior, rho):
    return _bayesian[1].QZZB([x], prior, list(rho))


def personick(lines, prior, rho):
    return _bayesian[2].BCB(lines, prior, rho)


def averaged(lines, prior, slopes, rho, drho):
    return np.trace(_bayesian[0].BQCRB(lines, prior, slopes, rho, drho))


def van_trees(lines, prior, slopes, rho, drho):
    return np.trace(_bayesian[0].QVTB(lines, prior, slopes, rho, drho))


def posterior_mean(lines, prior, rho, outcomes, povm):
    return np.array(_bayesian[2].Bayes(lines, prior, rho, outcomes, M=list(povm))[1])
