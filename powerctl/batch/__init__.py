"""Many runs into one folder: what `replay` and `sweep` share."""
