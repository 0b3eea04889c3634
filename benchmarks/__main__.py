"""Usage: python -m benchmarks DATA [SUITE]...

Runs each suite's `measure(data)` and prints every figure beside its target. DATA is the folder
of public data sets that docs/benchmarks.md describes.
"""

import importlib
import pkgutil
import sys
from pathlib import Path

from benchmarks import suites

known = [module.name for module in pkgutil.iter_modules(suites.__path__)]
if len(sys.argv) < 2 or not Path(sys.argv[1]).is_dir() or set(sys.argv[2:]) - set(known):
    sys.exit(f"{__doc__}\nSuites: {', '.join(known)}")

missed = 0
for name in sys.argv[2:] or known:
    print(f"\n{name}")
    for figure in importlib.import_module(f"{suites.__name__}.{name}").measure(Path(sys.argv[1])):
        print(f"  {figure}", flush=True)
        missed += not figure.met
sys.exit(f"\nTargets missed: {missed}" if missed else 0)
