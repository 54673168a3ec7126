"""Writes the two logs of docs/tutorial.md. They are synthetic: neither is a measurement.

python examples/tutorial_logs.py FOLDER
"""

import random
import sys
from datetime import datetime, timedelta
from pathlib import Path

MARK = "# Synthetic: written by examples/tutorial_logs.py and not measured"
GPUS, DURATION_S, INTERVAL_S = 4, 180, 0.1
LIMIT_W, IDLE_W, COMPUTE_W, COMMUNICATE_W, NOISE_W = 700, 70, 665, 350, 8
START_S, PERIOD_S, COMPUTE_SHARE, JITTER_SHARE = 5, 6.0, 0.75, 0.02
TOKENS_PER_S_BY_CAP_W = {700: 52_000, 600: 49_900, 500: 45_200, 400: 37_400, 300: 26_500}


def power_log(draws: random.Random) -> list[str]:
    """What nvidia-smi would log of GPUs that idle, and then train in steps."""
    lines = ["timestamp, index, power.draw.instant [W], power.limit [W]"]
    step_start_s, step_s = float(START_S), PERIOD_S
    for poll in range(round(DURATION_S / INTERVAL_S) + 1):
        time_s = poll * INTERVAL_S
        if time_s >= step_start_s + step_s:
            step_start_s += step_s
            step_s = PERIOD_S * draws.gauss(1, JITTER_SHARE)
        if time_s < START_S:
            level_w = IDLE_W
        elif time_s - step_start_s < COMPUTE_SHARE * step_s:
            level_w = COMPUTE_W
        else:
            level_w = COMMUNICATE_W
        stamp = f"{datetime(2026, 1, 5, 9) + timedelta(seconds=time_s):%Y/%m/%d %H:%M:%S.%f}"[:-3]
        for gpu in range(GPUS):
            power_w = level_w + draws.uniform(-NOISE_W, NOISE_W)
            lines.append(f"{stamp}, {gpu}, {power_w:.2f} W, {LIMIT_W:.2f} W")
    return lines


def cap_table() -> list[str]:
    rows = [f"{cap_w},{speed}" for cap_w, speed in TOKENS_PER_S_BY_CAP_W.items()]
    return ["power_cap_w,tokens_per_s", *rows]


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, lines in {"gpus.csv": power_log(random.Random(0)), "caps.csv": cap_table()}.items():
        (folder / name).write_text("\n".join([MARK, *lines, ""]), encoding="utf-8")
        print(f"Wrote {folder / name}")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "."))
