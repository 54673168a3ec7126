"""What a run leaves: its series, its summary and its folder."""
