"""The `[prices]` table."""

from typing import Self

from pydantic import model_validator

from powerctl.models.core.parameters import Parameters, key


class Prices(Parameters):
    """What things cost, in your own currency. Nothing is priced unless it is given here."""

    energy_per_mwh: float | None = key(None, ge=-1e9, le=1e9)
    """Of the energy taken at the meter."""
    energy_file: str | None = key(None, path=True)
    """A table of times and energy prices, in place of energy_per_mwh."""
    energy_column: str | None = key(None, max_length=200)
    """Which column of that file; default: the one named as a price."""
    demand_per_mw_month: float | None = key(None, ge=0, le=1e12)
    """Charged on each calendar month's highest hour, in `powerctl cooling`."""
    water_per_m3: float | None = key(None, ge=0, le=1e9)
    """Of the water taken, in `powerctl cooling`."""
    carbon_kg_per_mwh: float | None = key(None, ge=0, le=1e4)
    """Emitted for the energy taken at the meter."""
    carbon_file: str | None = key(None, path=True)
    """A table of times and carbon intensities, in place of carbon_kg_per_mwh."""
    carbon_column: str | None = key(None, max_length=200)
    """Which column of that file; default: the one named as carbon."""
    site_storage_per_mw: float | None = key(None, ge=0, le=1e15)
    """Installed cost of site storage's inverter, in `powerctl size`."""
    site_storage_per_mwh: float | None = key(None, ge=0, le=1e15)
    """Installed cost of its cells, which adds to that."""
    gpu_per_hour: float | None = key(None, ge=0, le=1e9)
    """What an hour of one uncapped GPU's training is worth, in `powerctl size`."""

    @property
    def counts_energy(self) -> bool:
        """Whether the energy at the meter has a price or a carbon intensity."""
        given = self.energy_per_mwh, self.energy_file, self.carbon_kg_per_mwh, self.carbon_file
        return any(each is not None for each in given)

    @model_validator(mode="after")
    def _check(self) -> Self:
        for what, constant in (("energy", "energy_per_mwh"), ("carbon", "carbon_kg_per_mwh")):
            file = getattr(self, f"{what}_file")
            if file is not None and getattr(self, constant) is not None:
                raise ValueError(f"{constant} and {what}_file say the same thing. Remove one.")
            if file is None and getattr(self, f"{what}_column") is not None:
                raise ValueError(f"{what}_column has no file to be in. Add {what}_file.")
        return self
