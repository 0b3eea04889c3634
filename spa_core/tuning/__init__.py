"""Choosing parameters and thresholds on earlier events, and checking them on later ones."""
