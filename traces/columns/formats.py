"""What is particular to each tool's log. Everything else is the table reader's."""

import re
from dataclasses import dataclass, replace

from powerctl.traces import names
from powerctl.traces.cells import numbers
from powerctl.traces.names import Role
from powerctl.traces.trace import Scope


@dataclass(frozen=True)
class Format:
    """Patterns match a name's words, in lower case with one space between them."""

    name: str
    mark: str = "(?!)"  # some column of such a log
    scope: Scope | None = None
    power: str = ""  # the draw, where other columns are in watts too
    limit: str = "(?!)"
    energy: str = "(?!)"  # a counter in mJ
    unit: str | None = None  # of power, where the log does not say
    nvml: bool = False

    def role_of(self, name: str, cell_unit: str | None = None) -> Role:
        text = " ".join(names.words(name))
        if re.match(self.limit, text):
            return "limit"
        if re.match(self.energy, text):
            return "energy"
        if self.power and re.fullmatch(rf"({self.power})( m?w)?", text):
            return "power"
        role = names.role_of(name, cell_unit)
        return "other" if self.power and role == "power" else role

    def unit_of(self, name: str) -> str | None:
        return "mJ" if re.match(self.energy, " ".join(names.words(name))) else self.unit


OWN = "powerctl"
TABLE = Format("table")
MLPERF = Format("mlperf", scope="node", unit="W")
NVIDIA_SMI = Format(
    "nvidia-smi", scope="gpu", power="power draw( average| instant)?", unit="W", nvml=True
)
_FORMATS = (
    Format(
        "dcgm",
        "dcgm fi ",
        "gpu",
        "dcgm fi dev (power usage( instant)?|board power( raw)? watts)",
        energy="dcgm fi dev total energy",
        unit="W",
        nvml=True,
    ),
    Format("nvidia-smi dmon", "(gtemp|mtemp|pclk)( c)?$", "gpu", "pwr", unit="W", nvml=True),
    Format("dcgmi dmon", "entity$", "gpu", "power( instant)?", energy="totec", unit="W", nvml=True),
    Format(
        "nvidia-smi",
        "(gpu )?power readings ",
        "gpu",
        "(gpu )?power readings (average |instantaneous )?power draw",
        nvml=True,
    ),
    Format(
        "ipmitool",
        "instantaneous power reading$",
        "node",
        "(instantaneous|average) power reading.*",
    ),
    Format(
        "rocm-smi",
        ".*graphics package power",
        "gpu",
        "(average|current).* package power",
        "max graphics",
    ),
    Format(
        "amd-smi",
        "((power )?socket power|(usage )?gfx activity|gfx clock|gfx clk|gfx util|gfx|xcp)$",
        "gpu",
        "(power )?(average |current )?socket power|power usage|power",
        "max power",
        unit="W",
    ),
    # A CPU's cores are part of its package.
    Format("wattameter", "reading time ns$", power=r"(?!.*core).* m?w"),
    Format(OWN, "site storage mw( mean)?$", "site", "grid mw( mean)?|grid", unit="MW"),
)


def detect(header: list[str]) -> Format:
    texts = [" ".join(names.words(name)) for name in header]
    for each in _FORMATS:
        marked = any(re.match(each.mark, text) for text in texts)
        if marked and any(each.role_of(name) in ("power", "energy") for name in header):
            foreign = each.name == OWN and not _is_our_export(header)
            return replace(each, name=TABLE.name) if foreign else each
    # Only the tool itself writes the dot, or the unit in brackets: power_draw may be anyone's.
    if any(re.match(r"(?i)power(\.draw|[ _]draw.*\[W\])", name) for name in header):
        return NVIDIA_SMI
    return TABLE


def name_columns(sample: list[list[str]]) -> tuple[list[str], Format]:
    """Names for a table with no header, from what its cells hold."""
    header = [f"column {at + 1}" for at in range(len(sample))]
    constant = [cells[0] if len(set(cells)) == 1 else "" for cells in sample]
    if constant[0] == "Time" and "Watts" in constant[:-1]:
        header[constant.index("Watts") + 1] = "Watts"  # MLPerf Inference: the first is the total
        return header, MLPERF
    stamped = any(re.match(r"\d{4}/\d\d/\d\d \d", cells[0]) for cells in sample)
    if not (stamped or any(numbers.suffix_of(cells) == "MiB" for cells in sample)):
        return header, TABLE

    def share(pattern: str, at: int) -> float:
        cells = [cell for cell in sample[at] if not numbers.is_blank(cell)]
        return sum(bool(re.fullmatch(pattern, cell)) for cell in cells) / max(len(cells), 1)

    # nvidia-smi gives two decimals to watts alone. Beside a draw, one round figure is the limit.
    watts = [at for at in range(len(sample)) if share(r"\d+\.\d\d|[\d.,]+ ?W", at) > 0.9]
    fixed = [at for at in watts if share(r"\d+(\.00)?( W)?", at) > 0.9 and len(set(sample[at])) < 4]
    for at in watts:
        header[at] += " (power limit)" if at in fixed and fixed != watts else " (W)"
    return header, Format(NVIDIA_SMI.name, scope="gpu", unit="W", nvml=True)


def _is_our_export(header: list[str]) -> bool:
    """A real site's log may have like columns, and its faults must not be taken for readings."""
    own = {name.removesuffix("_mean") for name in header}
    return own >= {"time_s", "ceiling_mw", "site_storage_mw"}
