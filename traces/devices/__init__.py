"""The last stage: cleaning each device's readings, and adding the devices up."""
