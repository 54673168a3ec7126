"""Whether a site is sustained, which is decided by running a copy of it on."""
