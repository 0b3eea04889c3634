"""The algorithms, and the few interfaces that everything else drives them through."""
