"""Usage: python -m benchmarks DATA [SUITE]...

Runs each suite's `measure(data)`, and prints every figure beside its floor and its aim. Only a
floor fails the run. DATA is the folder of public data sets that docs/benchmarks.md describes.
"""

import importlib
import pkgutil
import sys
import tomllib
from pathlib import Path

from benchmarks import suites
from benchmarks.report import Bounds, judge

known = [module.name for module in pkgutil.iter_modules(suites.__path__)]
if len(sys.argv) < 2 or not Path(sys.argv[1]).is_dir() or set(sys.argv[2:]) - set(known):
    sys.exit(f"{__doc__}\nSuites: {', '.join(known)}")

recorded = tomllib.loads(Path(__file__).with_name("floors.toml").read_text("utf-8"))
failures = 0
for name in sys.argv[2:] or known:
    print(f"\n{name}")
    suite = importlib.import_module(f"{suites.__name__}.{name}")
    floors = {pattern: Bounds(**limits) for pattern, limits in recorded.get(name, {}).items()}
    failures += judge(suite.measure(Path(sys.argv[1])), floors)
sys.exit(f"\nFloors that failed: {failures}" if failures else 0)
