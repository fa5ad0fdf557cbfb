"""What is asked. Each module here that has a `lesson` declares that lesson's exercises and their cases.

Sizes sit at 1 and on both sides of a tile's edge, and differ from axis to axis so that swapped indices cannot pass.
"""

from importlib import import_module
from pkgutil import iter_modules

_MODULES = [import_module(f"{__name__}.{module.name}") for module in iter_modules(__path__)]
LESSONS = sorted((module.lesson for module in _MODULES if hasattr(module, "lesson")), key=lambda lesson: lesson.name)
