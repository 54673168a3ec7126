"""What supplies the site: the utility's meter and ceiling, and site storage."""
