"""The command line. Each module here adds its commands, and imports nothing heavy until one runs."""

import importlib
import pkgutil

from ray_jobs.cli.root import main

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")

__all__ = ["main"]
