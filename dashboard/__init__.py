"""The live dashboard: a control room for the emulated site."""
