"""A file per algorithm. `registry` lists them."""
