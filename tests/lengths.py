"""How long the random tests run. `.ci/run` sets SPA_STRESS=3: three seeds, each at full length."""

import os

IS_LONG = "SPA_STRESS" in os.environ
SEEDS = range(int(os.environ.get("SPA_STRESS", "1")))


def length(full):
    """So many steps or examples in a long run, and otherwise a third."""
    return full if IS_LONG else full // 3
