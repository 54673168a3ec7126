"""Hardware in the loop: the plant, its peers and its watchers on MQTT."""
