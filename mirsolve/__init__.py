"""Multiple instance regression, solved to proven optimality."""

import lazy_loader

# The public names are listed in __init__.pyi. They load on first use, so `mirsolve --help` waits for no solver.
__getattr__, _, _names = lazy_loader.attach_stub(__name__, __file__)
# MIRRegressor needs an extra, so `import *` and `help` must not load it.
__all__ = [name for name in _names if name != "MIRRegressor"]


def __dir__() -> list[str]:
    return __all__
