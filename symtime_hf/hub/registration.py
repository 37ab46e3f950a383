"""Makes `import symtime_hf` enough for the Auto classes and `transformers.pipeline`, in either order of imports.

transformers has no plugin entry points, and importing it here would cost every command seconds. So each module that
registers something is imported right after the part of transformers that it registers with.
"""

import sys
from importlib import import_module
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

FOLLOWERS = {
    "transformers": "symtime_hf.models",
    "transformers.pipelines": "symtime_hf.integrations.transformers",
}


class _Follow(MetaPathFinder):
    def find_spec(self, name: str, path: Any, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in FOLLOWERS else None
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_follow(module: ModuleType) -> None:
                execute(module)
                import_module(FOLLOWERS[name])

            spec.loader.exec_module = execute_and_follow  # type: ignore[method-assign]
        return spec


def register() -> None:
    sys.meta_path.insert(0, _Follow())
    for name in [name for name in FOLLOWERS if name in sys.modules]:
        import_module(FOLLOWERS[name])
