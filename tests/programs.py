"""Every built-in program. `make test` runs this file first, so that each is compiled only once."""

import importlib
import pkgutil
import re

import spa_core
from spa_core.compiler import Program, compile_all
from spa_core.predictors.algorithm import Algorithm


def built_in_programs():
    names = [each.name for each in pkgutil.walk_packages(spa_core.__path__, "spa_core.")]
    modules = [importlib.import_module(name) for name in names if not re.search("-|__main__", name)]
    for module in modules:
        for value in vars(module).values():
            if isinstance(value, Program):
                yield value
            elif isinstance(value, Algorithm):
                yield from (value.program, value.typing.run, value.typing.complete)


if __name__ == "__main__":
    compile_all(built_in_programs())
