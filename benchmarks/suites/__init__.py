"""A module per suite, each with `measure(data: Path) -> Iterator[Figure]`."""
