"""The experiments of Hartmann and Schreiber, on any line-up."""
