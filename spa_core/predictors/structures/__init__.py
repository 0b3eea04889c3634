"""Data structures that the algorithms share, as kernels over flat arrays."""
