"""The Butterworth filter that a range or ramp may apply first."""

from collections.abc import Iterator

import numpy as np

from powerctl.limits.windows import Blocks
from powerctl.models.core.arrays import Floats
from powerctl.scenario.limits import Limit


def edges_hz(limit: Limit, step_s: float) -> dict[str, float]:
    """A series holds nothing above its Nyquist frequency, so an edge there has nothing to cut."""
    edges = {"highpass": limit.low_hz, "lowpass": limit.high_hz}
    return {kind: hertz for kind, hertz in edges.items() if hertz and hertz < 0.5 / step_s}


def settling_s(limit: Limit) -> float:
    """Until about 1 % is left of the filter's starting state: its slowest pole sets that."""
    if not limit.filtered:
        return 0.0
    cycles = (1, 1, 1.5, 2)[limit.filter_order - 1]
    return cycles / (limit.low_hz or limit.high_hz or 1)


def filtered(blocks: Blocks, limit: Limit, step_s: float) -> Iterator[Floats]:
    """Causal, and at rest on the first sample."""
    from scipy import signal

    edges = [
        signal.butter(limit.filter_order, hertz, kind, fs=1 / step_s, output="sos")
        for kind, hertz in edges_hz(limit, step_s).items()
    ]
    sections = np.vstack(edges or [[1.0, 0, 0, 1, 0, 0]])
    state, level = np.zeros((len(sections), 2)), None
    for block in filter(len, blocks):
        level = block[0] if level is None else level
        passed, state = signal.sosfilt(sections, block - level, zi=state)
        yield passed
