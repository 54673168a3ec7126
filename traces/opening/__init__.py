"""The first stage of a read: from a path to lines of text."""
