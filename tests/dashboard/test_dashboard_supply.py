"""The Supply view shows what each building draws on, and the Power view a controller's plan."""

import pytest

BACKED = {
    "feeds": {"a": {"rating_mw": 3}, "b": {"rating_mw": 3}},
    "generators.gas": {"count": 2, "power_mw": 0.5, "dispatch_mw": 0.6},
    "buildings.hall.feeds": ["a", "b"],
    "buildings.hall.ups": {"power_mw": 3, "energy_mwh": 0.3},
    "buildings.hall.standby": {"power_mw": 8, "start_s": 10},
}


@pytest.mark.slow
def test_the_diagram_follows_a_building_from_its_feeds_to_its_standby(serve, small, screen):
    live = (served := serve(small(BACKED), paused_at_s=2)).room.live
    screen.open(f"{served.url}#supply", "supply-chart")
    screen.says("supply-diagram", "1.000 pu, 60.00 Hz")
    screen.fire("Generator trip", Target="gas", Count="1")
    screen.says("supply-diagram", "1 of 2 on")
    live.inject(*({"kind": "feed_loss", "target": each} for each in "ab"))
    live.step(2)
    screen.says("supply-diagram", "lost")
    screen.says("supply-diagram", "on UPS")
    live.step(12)
    screen.says("supply-diagram", "on standby")
    assert max(screen.line("supply-chart", "standby_mw")["y"]) > 1


def test_the_plan_is_drawn_ahead_of_the_present(serve, small, screen):
    keys = {"controller.kind": "predictive", "site.ceiling_mw": 1.9, "run.step_s": 0.1}
    live = (served := serve(small(keys), paused_at_s=20)).room.live
    screen.open(served.url)
    planned_mw = screen.line("power-chart", "plan.grid_mw")["y"]
    assert planned_mw[0] == pytest.approx(live.snapshot().now("grid_mw"), rel=0.1)
    assert max(planned_mw) <= 1.9
