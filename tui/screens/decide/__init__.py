"""From watching to deciding: curves, comparisons and breakdowns."""
