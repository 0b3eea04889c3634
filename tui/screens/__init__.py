"""A file, or a package with its own widgets, per screen."""
