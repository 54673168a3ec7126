"""Each warning appears where its cause does, and nowhere else."""

import pytest

import powerctl

STATIC = {"controller.kind": "static", "controller.gpu_cap_w": 1100}
LOW_SHARE = {"jobs.pretrain.compute_share": 0.2}


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        (STATIC, None),
        (LOW_SHARE, None),
        (LOW_SHARE | STATIC, "computes for only 20%"),
        (STATIC | {"controller.gpu_cap_w": 300}, "extrapolated below 25%"),
        ({"run.step_s": 1}, "a phase of 1.2 s"),
        ({"site.ceiling_window_s": 30}, "Raise run.duration_s to at least 60"),
        ({"run.step_s": 1, "jobs.pretrain.swing": 0}, None),
        ({"events": [{"kind": "pause_job", "at_s": 40}]}, "1 of the events come after"),
    ],
)
def test_a_run_warns_of_what_weakens_its_figures(site, keys, words):
    warnings = powerctl.run(site(keys)).summary["warnings"]
    assert [words in each for each in warnings] == [True] * bool(words)


@pytest.mark.parametrize("command", ["run", "cooling", "margins"])
def test_every_command_passes_on_a_traces_warnings(cli, tmp_path, command):
    rows = (f"{second},{'N/A' if second == 7 else 600 + second}\n" for second in range(30))
    (tmp_path / "log.csv").write_text("time_s,power_w\n" + "".join(rows))
    keys = "buildings.hall.racks=16", "jobs.pretrain.racks=16", "jobs.pretrain.trace=log.csv"
    done = cli(command, "single-job", *(f"--set={each}" for each in (*keys, "run.duration_s=10")))
    assert done.returncode == 0
    assert "jobs.pretrain.trace: Missing readings" in done.stderr
