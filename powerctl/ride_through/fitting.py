"""Fits PERC1 to an emulated site, and measures its error on dips that it was not fitted to."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from powerctl.models.core.arrays import Floats
from powerctl.models.distribution.ride_through import NORMAL_PU, RideThrough
from powerctl.ride_through.bench import Bench, Disturbance, Response
from powerctl.ride_through.clauses import recovered_s
from powerctl.ride_through.perc1 import Perc1

VOLTAGES_PU, DURATIONS_S = (0.1, 0.3, 0.45, 0.55, 0.62, 0.72, 0.85), (0.07, 0.4)
"""No bundled code has any of these dips."""
LEAST_AFTER_S, MOST_AFTER_S = 3.0, 20.0
SLOW_AFTER_S, CLIMBING_SHARE = 120.0, 0.05  # for a draw that still rises by this much at the end
PROBE_S, HALVINGS = 0.4, 7
CEASED_SHARE = 0.1  # a fall this far under a constant current is load that has ceased
FILTER_S = 0.005  # the emulated supplies have no filter, so this is only short against a step
STEADY_DIPS, NPS, IPMAXES = 5, np.linspace(0, 2, 101), np.linspace(0.8, 2, 241)
FITTED = {"Fcease": (0, 1), "Tcease": (0, 0.3), "Frecon": (0, 1)}
NO_EFFECT_SHARE = 0.02  # of the load, over the whole range of a parameter
MOST_POINTS = 400  # of each dip after it ends, which bounds the time that the search takes


class Fit(NamedTuple):
    model: Perc1
    fitted_to: list[Response]
    tried_on: list[Response]
    load_mw: float
    after_s: float  # how long after each dip the fit and its errors reach
    undetermined: Sequence[str] = ()  # the parameters that make no difference in the dips

    def figures(self) -> dict[str, Any]:
        return {
            "parameters": {name: round(each, 4) for name, each in self.model._asdict().items()},
            "undetermined": list(self.undetermined),
            "load_mw": self.load_mw,
            "after_s": self.after_s,
            "fitted": _errors(self.model, self.fitted_to, self.after_s),
            "unseen": _errors(self.model, self.tried_on, self.after_s),
        }


def predicted(model: Perc1, response: Response) -> Floats:
    """A row of the series is the mean of a step, so the model is read in its middle."""
    dip = response.disturbance
    return model.share(response.time_s + response.step_s / 2, dip.voltage_pu, dip.duration_s)


def fit_perc1(bench: Bench, unseen: Sequence[Response]) -> Fit:
    """Find the voltage at which load ceases by halving, and the rest by least squares."""
    from scipy.optimize import differential_evolution

    after_s = _window_s(bench)
    dips = [Disturbance(length_s, pu) for pu in VOLTAGES_PU for length_s in DURATIONS_S]
    responses = [bench.trial(each, after_s) for each in dips]
    cease_pu = _cease_pu(bench)
    base = Perc1(
        Vcease=cease_pu, Vrecon=min(cease_pu + _restart_margin_pu(bench), 0.99), Tv=FILTER_S
    )
    base = _with_steady_draw(base, bench)
    bounds = FITTED | {"Trecon": (0, after_s), "Tramp": (0.01, after_s)}
    samples = [_sampled(each) for each in responses]

    def model_of(values: Floats) -> Perc1:
        return base._replace(**dict(zip(bounds, map(float, values), strict=True)))

    def squares(values: Floats) -> float:
        model = model_of(values)
        return sum(
            float(weights @ (model.share(time_s, dip.voltage_pu, dip.duration_s) - share) ** 2)
            for dip, (time_s, share, weights) in zip(dips, samples, strict=True)
        )

    found = differential_evolution(squares, [*bounds.values()], popsize=8, maxiter=120, seed=0)
    model = model_of(found.x)
    free = [name for name in bounds if _has_no_effect(model, name, bounds[name], responses)]
    return Fit(model, responses, list(unseen), bench.load_mw, after_s, free)


def _has_no_effect(
    model: Perc1, name: str, ends: tuple[float, float], responses: Sequence[Response]
) -> bool:
    """Load that never ceases has no ramp, for example, so the search left that anywhere."""
    others = [model._replace(**{name: each}) for each in ends]
    return all(
        np.allclose(predicted(model, dip), predicted(other, dip), rtol=0, atol=NO_EFFECT_SHARE)
        for other in others
        for dip in responses
    )


def _window_s(bench: Bench) -> float:
    """Return how long after a dip to fit. A ramp that is cut short would pass for lost load."""
    for most_s in (MOST_AFTER_S, SLOW_AFTER_S):
        deepest = bench.trial(Disturbance(PROBE_S, VOLTAGES_PU[0]), most_s)
        if (back_s := recovered_s(deepest, 0.97)) is not None:
            return float(np.clip(1.5 * back_s, LEAST_AFTER_S, most_s))
        before, last = (each.mean() for each in np.array_split(deepest.share, 4)[2:])
        if last < before + CLIMBING_SHARE:
            break
    return most_s


def _with_steady_draw(model: Perc1, bench: Bench) -> Perc1:
    """Fit nP and Ipmax to dips in which no load ceases.

    Fitted with the rest, they would be bent to suit deep dips, and shed load in shallow ones.
    """
    volts = np.linspace(min(model.Vcease + 0.01, NORMAL_PU), NORMAL_PU, STEADY_DIPS)
    trials = (bench.trial(Disturbance(PROBE_S, each), 0.0) for each in volts)
    shares = np.array([each.share[len(each.mw) // 2 :].mean() for each in trials])
    draws = np.minimum(volts ** NPS[:, None, None], volts * IPMAXES[:, None] / model.Lfm)
    squares = ((draws - shares) ** 2).sum(axis=2).round(12)  # of equals, the first is taken
    power, current = np.unravel_index(squares.argmin(), squares.shape)
    return model._replace(nP=float(NPS[power]), Ipmax=float(IPMAXES[current]))


def _restart_margin_pu(bench: Bench) -> float:
    """Dips that end at 1 pu cannot show it, so it is read from the scenario."""
    return float((bench.scenario.ride_through or RideThrough()).restart_margin_pu)


def _cease_pu(bench: Bench) -> float:
    low_pu, high_pu = 0.0, NORMAL_PU
    for _ in range(HALVINGS):
        middle_pu = (low_pu + high_pu) / 2
        share = bench.trial(Disturbance(PROBE_S, middle_pu), 0.0).share[-1]
        ceased = share < (1 - CEASED_SHARE) * middle_pu
        low_pu, high_pu = (middle_pu, high_pu) if ceased else (low_pu, middle_pu)
    return (low_pu + high_pu) / 2


def _sampled(response: Response) -> tuple[Floats, Floats, Floats]:
    """Return every step of the dip and some of those after it, with what each stands for."""
    during = response.row(response.disturbance.duration_s)
    stride = max((len(response.mw) - during) // MOST_POINTS, 1)
    rows = np.r_[:during, during : len(response.mw) : stride]
    time_s = (rows + 0.5) * response.step_s
    return time_s, response.share[rows], np.where(rows < during, 1.0, stride)


def _errors(model: Perc1, responses: Sequence[Response], after_s: float) -> dict[str, Any] | None:
    """As shares of the load, from the start of each dip until `after_s` after its end."""
    if not responses:
        return None
    gaps = [
        (predicted(model, each) - each.share)[: each.row(each.disturbance.end_s + after_s)]
        for each in responses
    ]
    rms = [float(np.sqrt(np.mean(each**2))) for each in gaps]
    return {
        "dips": len(gaps),
        "rms_share": float(np.sqrt(np.mean(np.square(rms)))),
        "worst_dip_rms_share": max(rms),
        "largest_share": max(float(abs(each).max()) for each in gaps),
    }
