"""The summary's `hil` table in words."""

from typing import Any


def hil_details(figures: dict[str, Any] | None) -> list[tuple[str, str]]:
    if not figures:
        return []
    text = f"{figures['mode']}, {figures['ticks']:,} ticks"
    if late_ms := figures["lateness_ms"]:
        text += f", {figures['late_ticks']:,} late, 99 % within {late_ms['p99']:,.1f} ms"
    elif figures["ticks_per_s"]:
        text += f", {figures['ticks_per_s']:,.0f} a second"
    rows = [("MQTT", f"{text}; {sum(figures['refused'].values()):,} messages refused")]
    for name, peer in figures["peers"].items():
        text = f"{peer['commands']:,} commands"
        if trip_ms := peer["round_trip_ms"]:
            text += (
                f", round trip {trip_ms['median']:,.1f} ms, 99 % within {trip_ms['p99']:,.1f} ms"
            )
        rows.append((f"Peer {name}", text + (f"; losses: {peer['losses']}" * bool(peer["losses"]))))
    return rows
