"""A meter reads negative while its site exports, and a logger may do so by a fault."""

import json

import numpy as np
import pytest

import powerctl

LIMIT = '[limits.swing]\nkind = "range"\nwindow_s = 5\nmax_mw = 1.5\n'
RULE = {"limits.swing": {"kind": "range", "window_s": 5, "max_mw": 1.5}}


@pytest.fixture
def log(tmp_path):
    """It reads 1 MW, but for an export of 1 MW in 0.3 s of every 10 s."""
    rows = (f"{at / 10},{-1000 if at % 100 in (50, 51, 52) else 1000}" for at in range(600))
    (tmp_path / "meter.csv").write_text("\n".join(["time_s,meter_kw", *rows]))
    (tmp_path / "limit.toml").write_text(LIMIT)
    return tmp_path / "meter.csv"


def finding(cli, log, *options):
    done = cli("check", log, "--limits", log.with_name("limit.toml"), "--json", *options)
    return json.loads(done.stdout)[0]


def test_a_limit_cannot_pass_until_the_user_says_what_they_are(cli, log):
    assert finding(cli, log)["verdict"] == "not_assessed"
    assert finding(cli, log, "--sign", "positive")["verdict"] == "pass"
    kept = finding(cli, log, "--sign", "both")
    assert (kept["verdict"], kept["measured_mw"]) == ("fail", pytest.approx(2))


@pytest.mark.parametrize("resampling", [(), ("--resample-s", 1)])
def test_a_resampled_export_warns_that_it_hides_the_swing(cli, site, log, resampling):
    powerctl.run(site(), out="run")
    cli("export", "run", "own.csv", *resampling)
    told = cli("check", "own.csv", "--limits", log.with_name("limit.toml")).stderr
    assert ("The readings are means" in told) == bool(resampling)


@pytest.mark.parametrize(("dispatch_mw", "mostly_exports"), [(1.9, False), (3.5, True)])
def test_our_own_export_reads_as_its_run_does(
    cli, site, log, tmp_path, dispatch_mw, mostly_exports
):
    keys = RULE | {"generators.g": {"count": 2, "power_mw": 2, "dispatch_mw": dispatch_mw}}
    result = powerctl.run(site(keys), out=tmp_path / "run")
    export_share = np.mean(result.timeseries.grid_mw < 0)
    assert export_share > 0 and (export_share > 0.5) == mostly_exports
    cli("export", tmp_path / "run", tmp_path / "own.csv")
    measured_mw = finding(cli, tmp_path / "own.csv")["measured_mw"]
    assert measured_mw == pytest.approx(result.summary["limits"][0]["measured_mw"], rel=1e-3)


def test_a_brief_outage_in_our_own_export_is_no_failed_poll(cli, site, log, tmp_path):
    outage = {"kind": "utility_loss", "at_s": 20, "duration_s": 0.03}
    result = powerctl.run(site(RULE, outage), out=tmp_path / "run")
    assert 1 <= (result.timeseries.grid_mw == 0).sum() <= 3
    cli("export", tmp_path / "run", tmp_path / "own.csv")
    found = finding(cli, tmp_path / "own.csv")
    assert found["verdict"] == "fail"
    assert found["measured_mw"] == pytest.approx(result.timeseries.grid_mw.max(), rel=0.02)


@pytest.mark.parametrize("names", ["Grid (MW),Site Storage (MW)", "grid_mw,site_storage_mw"])
def test_a_real_sites_log_with_like_columns_still_has_failed_polls(cli, log, names):
    rows = (f"{at / 10},{80 * (at != 300) + at % 2 * (at != 300)},0.5" for at in range(600))
    log.write_text("\n".join([f"time_s,{names}", *rows]))
    assert finding(cli, log)["measured_mw"] == pytest.approx(1)


@pytest.mark.parametrize("logged", [True, False])
def test_an_export_says_that_it_hides_how_coarse_a_log_was(cli, site, log, logged):
    keys = {"jobs.pretrain.trace": log, "jobs.pretrain.trace_scope": "site"} if logged else {}
    powerctl.run(site(keys), out="run")
    assert ("a reading every 0.1 s" in cli("export", "run", "own.csv").stderr) == logged
    told = cli("check", "own.csv", "--limits", log.with_name("limit.toml")).stderr
    assert "check the run's folder instead" in told


def test_such_a_log_as_the_load_of_a_run(site, log):
    keys = RULE | {"jobs.pretrain.trace": log, "jobs.pretrain.trace_scope": "site"}
    assert powerctl.run(site(keys)).summary["limits"][0]["verdict"] == "not_assessed"
    with pytest.raises(powerctl.InputError, match="it exports, and no load can be negative"):
        powerctl.run(site(keys | {"jobs.pretrain.trace_sign": "both"}))


def test_generators_under_a_meters_log_are_said_to_supply_part_of_it(site, log):
    keys = {"jobs.pretrain.trace": log, "jobs.pretrain.trace_scope": "site"}
    keys |= {"generators.g": {"count": 1, "power_mw": 1, "dispatch_mw": 0.4}}
    summary = powerctl.run(site(keys)).summary
    assert summary["grid_mean_mw"] == pytest.approx(0.6, abs=0.01)
    assert "subtracted twice" in str(summary["warnings"])


@pytest.mark.parametrize("own", [{}, RULE])
def test_limits_that_are_added_to_a_saved_run_say_what_they_cover(cli, site, log, own):
    island = {"utility.connected": False, "generators.g.power_mw": 9, "run.duration_s": 10}
    powerctl.run(site(own | island), out="run")
    told = cli("check", "run", "--limits", log.with_name("limit.toml")).stderr
    assert ("cover only the 10 s" in told) != bool(own)
    assert "only a limit on frequency" in told
    log.with_name("hz.toml").write_text('[limits.hz]\nkind = "frequency"\nmax_deviation_hz = 5')
    done = cli("check", "run", "--limits", log.with_name("hz.toml"))
    assert done.returncode == 0 and "only a limit on frequency" not in done.stderr
