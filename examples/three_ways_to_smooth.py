"""Capacitor trays, the GPU floor or a site battery: what does each take to tame one swing?"""

import powerctl
from powerctl.sizing import size_key

LIMIT = {"kind": "range", "window_s": 5, "average_s": 0.5, "max_mw": 10}
SITE = powerctl.load("single-job", {"run.duration_s": 60, "limits.swing": LIMIT})
# A remedy's fixed keys, and those to size in turn. One that waits stands at the top of its range.
REMEDIES = {
    "None": ({}, {}),
    "Capacitor trays": ({}, {"capacitor.power_kw": (5, 60), "capacitor.energy_kj": (20, 200)}),
    "GPU floor": ({}, {"gpu_floor.share": (0.5, 0.9)}),
    "Site battery": (
        {"site_storage.restore_s": 10},  # as the trays
        {"site_storage.power_mw": (3, 30), "site_storage.energy_mwh": (0.002, 0.03)},
    ),
}

print("| Remedy | Least that passes | Swing (MW) | Unaveraged (MW) | Energy lost or burnt |")
print("|---|---|---|---|---|")
for remedy, (fixed, ranges) in REMEDIES.items():
    sizes = {key: high for key, (_, high) in ranges.items()}
    for key, (low, high) in ranges.items():
        answer = size_key(powerctl.load(SITE, fixed | sizes), key, low, high, tolerance=0.02)
        sizes[key] = answer["value"]
    result = powerctl.run(powerctl.load(SITE, fixed | sizes))
    summary, meter_mw = result.summary, result.timeseries["grid_mw"]
    lost_mwh = summary["burnt_mwh"] + sum(each["loss_mwh"] for each in summary["stores"].values())
    drawn_mwh = summary["grid_mean_mw"] * summary["duration_s"] / 3600
    least = ", ".join(f"`{key.partition('.')[2]}` {size:g}" for key, size in sizes.items())
    print(
        f"| {remedy} | {least} | {summary['limits'][0]['measured_mw']:.1f} "
        f"| {meter_mw.max() - meter_mw.min():.0f} | {lost_mwh / drawn_mwh:.1%} |"
    )
