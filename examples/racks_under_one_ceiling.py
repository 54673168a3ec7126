"""How many racks fit under 150 MW by nameplate, with a static cap, and with the Dimmer?"""

import powerctl
from powerctl.sizing import size_key

SITE = powerctl.load(
    {
        "run": {"duration_s": 180, "step_s": 0.1},
        "site": {"ceiling_mw": 150, "ceiling_window_s": 60},
        "buildings": {"hall": {"racks": 1000, "platform": "catalina"}},
        "jobs": {"pretrain": {}},
    }
)
RACKS = "buildings.hall.racks"
FLAT_OUT = {"jobs.pretrain.compute_share": 1, "jobs.pretrain.swing": 0}
UNCAPPED, DIMMER = {"controller.kind": "none"}, {"controller.kind": "dimmer"}


def static(cap_w):
    return {"controller.kind": "static", "controller.gpu_cap_w": cap_w}


def most_racks(keys):
    return size_key(powerctl.load(SITE, keys), RACKS, 900, 1700, largest=True)["value"]


def summary(racks, keys):
    return powerctl.run(powerctl.load(SITE, keys | {RACKS: racks})).summary


# A static plan has nothing to fall back on, so it must carry every GPU at its cap all the time.
nameplate, planned = most_racks(UNCAPPED | FLAT_OUT), most_racks(static(960) | FLAT_OUT)
same_speed = {"site.min_throughput": summary(planned, static(960))["throughput"]}
PLANS = {
    "Nameplate, 1,200 W": (nameplate, UNCAPPED),
    "Static 1,000 W": (most_racks(static(1000) | FLAT_OUT), static(1000)),
    "Static 960 W": (planned, static(960)),
    "Those racks at 1,020 W": (planned, static(1020)),
    "Those racks with the Dimmer": (planned, DIMMER),
    "Dimmer, at the speed of 960 W": (most_racks(DIMMER | same_speed), DIMMER),
    "Static 960 W, sized on this job": (most_racks(static(960)), static(960)),
}

print("| Plan | Racks | Gain | Cap (W) | Throughput | Work gained | Holds flat out |")
print("|---|---|---|---|---|---|---|")
work, caps_w = {}, {}
for plan, (racks, keys) in PLANS.items():
    training = summary(racks, keys)
    cap_w, throughput = training["jobs"]["pretrain"]["gpu_cap_end_w"], training["throughput"]
    work[plan], caps_w[plan] = racks * throughput / nameplate, round(cap_w, -1)
    print(
        f"| {plan} | {racks:,} | {racks / nameplate - 1:.0%} | {caps_w[plan]:,.0f} "
        f"| {throughput:.3f} | {work[plan] - 1:.1%} "
        f"| {'yes' if summary(racks, keys | FLAT_OUT)['holds'] else 'no'} |"
    )

dimmed, raised = "Those racks with the Dimmer", "Those racks at 1,020 W"
site = summary(planned, static(960))
gpus = f"{site['gpus_working']:,} working, {site['gpus_installed']:,} installed"
gains = " to ".join(
    f"{each - 1:.1%}" for each in sorted([work["Static 960 W"], work["Static 1,000 W"]])
)
print(f"""
| Figure | Here | Meta |
|---|---|---|
| GPUs under 150 MW, planned at 960 W | {gpus} | 83,000 |
| Work gained by planning at 960 to 1,000 W | {gains} | 6.6% to 9% |
| Cap that the Dimmer allows | {caps_w[dimmed]:,.0f} W | 1,120 W |
| Work gained by the Dimmer over 1,020 W | {work[dimmed] / work[raised] - 1:.1%} | 2% to 4% |""")
