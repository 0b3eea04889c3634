"""Tables of any kind, read as named columns of text."""
