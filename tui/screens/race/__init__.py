"""The main screen, over a replayed log or typed actions, and its widgets by region."""
