"""Supervisory controllers: `Telemetry` in, `Command` out, once a control period."""
