"""From results to reasons: curves, comparisons, breakdowns and explanations."""
