"""How much site storage does an island need to carry a training job within 0.5 Hz?"""

import powerctl
from powerctl.sizing import size_storage

SCALE = 72  # the bundled island is emulated at one part in this many, which is quicker
FULL = powerctl.load("island")
SITE = {
    "run.duration_s": 60,
    "controller.kind": "none",
    "sensors.poll_s": 60,  # nothing reads them
    "events": [],
    "site.ceiling_mw": 300 / SCALE,  # so only the frequency binds
    "buildings.hall.count": 1,
    "buildings.hall.racks": FULL.rack_count // SCALE,
    **{f"generators.{name}.power_mw": g.power_mw / SCALE for name, g in FULL.generators.items()},
}
TRAYS, FLOOR = {"capacitor": {"energy_kj": 150, "power_kw": 60}}, {"gpu_floor": {}}
REMEDIES = {"Neither": {}, "Capacitor trays": TRAYS, "GPU floor": FLOOR, "Both": TRAYS | FLOOR}


def row(remedy: str) -> str:
    scenario = powerctl.load(FULL, SITE | REMEDIES[remedy])
    bare = powerctl.run(powerctl.load(scenario, {"site_storage.enabled": False})).summary
    answer = size_storage(scenario, tolerance=0.05)
    binding = ", ".join(each["case"] for each in answer["binds"].values() if each)
    return (
        f"| {remedy} | {bare['frequency_min_hz']:.1f} to {bare['frequency_max_hz']:.1f} Hz "
        f"| {answer['power_mw'] * SCALE:.4g} | {answer['energy_mwh'] * SCALE:.4g} | {binding} |"
    )


if __name__ == "__main__":
    print("| In the racks | Steady training, no storage | Power (MW) | Energy (MWh) | Set by |")
    print("|---|---|---|---|---|")
    for remedy in REMEDIES:
        print(row(remedy))
