"""The workshop's process: compiles each program named on standard input into the cache."""

import gc
import os
import pkgutil
import sys

gc.disable()  # a short life that makes much garbage and frees little
for address in sys.stdin:
    pkgutil.resolve_name(address.strip()).store()
    print("stored", flush=True)
os._exit(0)
