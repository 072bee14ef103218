"""Brackets against the true model, in 100-digit arithmetic."""

import holevo_sdp as hs
from tests.true_models import true_model


def model_error(seed):
    truth = true_model(seed)
    model = truth.model()
    bounds = {name: getattr(hs, f"{name}_bound")(model, interest=truth.interest) for name in truth.bounds}
    faults = [
        f"{truth.label}: {name} is {truth.bounds[name]:.12g}, outside [{bound.lower:.12g}, {bound.upper:.12g}]"
        for name, bound in bounds.items()
        if not truth.is_held_by(name, bound)
    ]
    faults += [
        f"{name} is open by {bound.gap:.1e}" for name, bound in bounds.items() if truth.is_tame and bound.gap > 1e-8
    ]
    return bounds["sld"].gap, faults
