"""From a building's feed to its racks: rows, switchboards, breakers and losses."""
