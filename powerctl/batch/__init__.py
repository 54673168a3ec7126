"""Many runs on many workers: what `replay`, `sweep` and the studies share."""
