"""How much site storage does one large job need under ERCOT's limit, and under LIPA's?"""

import powerctl
from powerctl.sizing import size_storage

SITE = {
    "run.duration_s": 90,
    # The inverter is too late for a 50 ms edge, so trays in the racks round it off first.
    "capacitor": {"energy_kj": 150, "power_kw": 100, "smoothing_s": 0.5},
}
STEP_S = {"ercot-2026": 0.01, "lipa-2026": 0.008}  # LIPA's band reaches 55 Hz

print("| Limits | Power (MW) | Binding case | Energy (MWh) | Binding case | Ramp (MW/s) | Bound |")
print("|---|---|---|---|---|---|---|")
for rules, step_s in STEP_S.items():
    scenario = powerctl.load(
        "single-job", SITE | {"site.grid_rules": [rules], "run.step_s": step_s}
    )
    answer = size_storage(scenario, tolerance=0.02)
    binds, bound = answer["binds"], answer["bound"]
    ramp = answer["settings"].get("site_storage.ramp_mw_per_s", "any")
    print(
        f"| `{rules}` | {answer['power_mw']:g} | {binds['power']['case']} "
        f"| {answer['energy_mwh']:g} | {binds['energy']['case']} | {ramp} "
        f"| {bound['power_mw']:.2g} MW, {bound['energy_mwh']:.2g} MWh |"
    )
