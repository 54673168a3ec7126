"""From the site's bus to the racks: feeds, transfer switches, UPSs, breakers and rack supplies."""
