"""No control, the best static cap, the Dimmer and the predictive controller, on the same site."""

import powerctl

SITE = powerctl.load(
    {
        "run": {"duration_s": 240, "step_s": 0.1},
        "site": {"ceiling_mw": 57},
        "buildings": {"hall": {"racks": 480, "cooling": "none"}},
        "jobs": {
            "first": {"racks": 320, "checkpoint_every_s": 180, "notice_s": 60},
            "second": {"racks": 160, "period_s": 2.6, "start_s": 100, "notice_s": 60},
        },
        "site_storage": {"power_mw": 16, "energy_mwh": 0.1},
    }
)


def each_job(key, value):
    return {f"jobs.{name}.{key}": value for name in SITE.jobs}


RAMP = {"limits.ramp": {"kind": "ramp", "window_s": 20, "max_mw": 6, "average_s": 2}}
SLOW = [[0.25, 0.16], [0.5, 0.46], [0.75, 0.75], [1, 1]]
EARLY = {"jobs.first.checkpoint_every_s": 60}
CASES = {
    "Ceiling alone": {},
    "Ramp limit": RAMP,
    "Noisy sensors": RAMP | {"sensors.noise_share": 0.01, "sensors.bias_share": 0.02},
    "Notices 20 % early": RAMP | each_job("notice_error_share", -0.2),
    "Notices 20 % late": RAMP | each_job("notice_error_share", 0.2),
    "No notices": RAMP | each_job("notice_s", 0),
    "No notices, early checkpoint": RAMP | each_job("notice_s", 0) | EARLY,
    "Wrong speed table": RAMP | each_job("speed_by_cap", SLOW),
}
FIRMWARE = {"site_storage.ramp_mw_per_s": 0.25}  # so that the others keep the limit where they can


def run(keys):
    emulator = powerctl.Emulator(powerctl.load(SITE, keys))
    emulator.advance(SITE.run.duration_s)
    return emulator.result(look_ahead=False).summary


def best_static(keys):
    """Try caps from the top down, in steps of 25 W."""
    for cap_w in range(1400, 199, -25):
        summary = run(keys | {"controller.kind": "static", "controller.gpu_cap_w": cap_w})
        if summary["holds"]:
            break
    return summary


def cell(summary):
    broken = " and ".join(
        sorted(each["kind"].removeprefix("over_") for each in summary["failures"])
    )
    return f"{summary['throughput']:.3f}" + f", breaks {broken}" * bool(broken)


print("| Case | No control | Best static cap | Dimmer | Predictive |")
print("|---|---|---|---|---|")
open_loop = {}  # which neither sensors nor notices change
for case, keys in CASES.items():
    plain = keys | (FIRMWARE if keys else {})
    plant = str([each for each in plain if "sensors" not in each and "notice" not in each])
    if plant not in open_loop:
        open_loop[plant] = run(plain | {"controller.kind": "none"}), best_static(plain)
    summaries = (*open_loop[plant], run(plain), run(keys | {"controller.kind": "predictive"}))
    print(f"| {case} | {' | '.join(map(cell, summaries))} |")
