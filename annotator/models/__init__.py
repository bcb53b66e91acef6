"""The tables and their constraints. Import a table from its own module."""

import importlib
import pkgutil

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")


def __getattr__(name):  # Until every importer names the table's own module.
    for module in ("people", "corpus", "rounds", "labeling"):
        if hasattr(globals().get(module), name):
            return getattr(globals()[module], name)
    raise AttributeError(name)
