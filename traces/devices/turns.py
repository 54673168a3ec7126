"""Devices that take turns in rows which do not name them."""

from dataclasses import replace

import numpy as np

from powerctl.traces.cells.numbers import Floats, Ints
from powerctl.traces.columns.channel import Channel
from powerctl.traces.remarks import Remarks
from powerctl.traces.trace import TraceError

MOST_DETECTED = 128
SAMPLE_ROWS = 5000
SLOWEST_TURN_S = 60  # rows further apart are no one poll, but a meter with regular gaps


def split_turns(
    channel: Channel, given: int | None, is_gpu_tool: bool, remarks: Remarks
) -> list[Channel]:
    if given == 1:
        return [channel]
    count, pause_s = _polls(channel.time_s[:SAMPLE_ROWS])
    if given is None:
        if count == 1 or (not is_gpu_tool and _only_repeats(channel)):
            if is_gpu_tool:
                _warn_of_pattern(channel, remarks)
            return [channel]
        if not is_gpu_tool:
            raise TraceError(
                f"its rows come {count} at a time, and nothing tells them apart. Name the column "
                f"that does with --device-column, or set --devices to {count} if they are devices "
                "that add up, or to 1 if they are one device. If they are a meter's "
                "registers, keep one with --where."
            )
        remarks.warn(
            f"The rows name no GPU but come {count} at a time, so they were read as {count} "
            "GPUs. If not, set --devices."
        )
    if given in (None, count):
        starts = _starts(channel.time_s, pause_s)
    else:
        remarks.warn(
            f"The times show no polls of {given}, so the rows were dealt out in turn, as "
            "--devices asks."
        )
        count, starts = given, np.arange(0, len(channel.values), given)
    sizes = np.diff(starts, append=len(channel.values))
    whole = sizes % count == 0  # two polls may run together
    remarks.warn("Rows of polls that miss a device were dropped", count=sizes[~whole].sum())
    rows = np.flatnonzero(np.repeat(whole, sizes)).reshape(-1, count)
    return [
        replace(
            channel,
            labels=channel.labels | {"device": str(turn)},
            time_s=channel.time_s[own],
            values=channel.values[own],
        )
        for turn, own in enumerate(rows.T)
    ]


def _starts(time_s: Floats, pause_s: float) -> Ints:
    return np.r_[0, np.flatnonzero(np.abs(np.diff(time_s)) > pause_s) + 1]


def _polls(time_s: Floats) -> tuple[int, float]:
    """How many rows each poll has, and a pause that only comes between polls."""
    steps = np.abs(np.diff(time_s))
    if len(steps) < 3 or np.quantile(steps, 0.4) >= SLOWEST_TURN_S:
        return 1, 0.0
    pause_s = max(1.5 * float(np.quantile(steps, 0.4)), 1e-5)
    while pause_s < steps.max():
        sizes = np.diff(_starts(time_s, pause_s), append=len(time_s))
        count = int(np.bincount(sizes).argmax())
        regular = (sizes == count).sum() >= max(0.8 * (len(sizes) - 2), 3 if pause_s > 1e-5 else 2)
        if count > 1 and regular and (count <= MOST_DETECTED or pause_s == 1e-5):
            # Half way to the usual pause, so that a slow row does not end its poll.
            return count, max(pause_s, float(np.median(steps[steps > pause_s])) / 2)
        pause_s *= 1.5
    return 1, 0.0


def _only_repeats(channel: Channel) -> bool:
    same_time = np.diff(channel.time_s[:SAMPLE_ROWS]) == 0
    return bool(same_time.any() and not np.diff(channel.values[:SAMPLE_ROWS])[same_time].any())


def _warn_of_pattern(channel: Channel, remarks: Remarks) -> None:
    """Turns with no clear pause show only as a pattern, in the readings or in the steps."""
    values, steps = channel.values[:SAMPLE_ROWS], np.diff(channel.time_s[:SAMPLE_ROWS])

    def change(lag: int) -> float:
        return float(np.median(np.nan_to_num(np.abs(values[lag:] - values[:-lag]))))

    def limps(count: int) -> bool:
        rounds = steps[: len(steps) // count * count].reshape(-1, count)
        by_turn = np.median(rounds, axis=0)
        uneven = np.ptp(by_turn) > 0.1 * by_turn.mean()
        return len(rounds) >= 20 and uneven and (rounds - by_turn).std() < 0.7 * rounds.std()

    for count in range(2, min(16, len(values) // 5) + 1):
        if change(count) < 0.2 * change(1) or limps(count):
            remarks.warn(
                f"The rows show a pattern every {count}, and were read as one GPU. "
                f"If {count} take turns, set --devices."
            )
            return
