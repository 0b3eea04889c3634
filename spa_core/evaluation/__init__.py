"""Running predictors over logs, and everything that is computed from the traces."""
