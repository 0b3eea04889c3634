"""Why this prediction? The terms behind a candidate's probability."""
