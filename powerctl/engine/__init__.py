"""The emulator, the supervision of its controller, and the life of a run."""
