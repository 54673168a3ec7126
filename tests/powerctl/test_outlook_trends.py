"""A store's fall over whole checkpoint intervals, from charges that are known in closed form."""

from types import SimpleNamespace

import pytest

from powerctl.outlook.trends import Wake, cycle_slope


@pytest.mark.parametrize("every_s", [400, 1440, 5000])
@pytest.mark.parametrize("taken", [0, 0.01])
def test_the_fall_is_the_steady_one_and_what_each_checkpoint_takes(every_s, taken):
    """The wake lasts 1,440 s, which is longer or shorter than the interval."""
    before, *after = (
        SimpleNamespace(end_s=at_s, soc=0.9 - 2e-5 * at_s - taken * (at_s > 0))
        for at_s in (0, 480, 960, 1440)
    )
    fall = cycle_slope([Wake(every_s, before, after, 0)], lambda window: window.soc)
    assert fall == pytest.approx(2e-5 + taken / every_s)
