"""The list of devices, their wiring, and the compiled loop."""
