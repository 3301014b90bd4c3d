"""Optional dependencies."""

from importlib import import_module

from handfit.errors import HandfitError


def require(extra: str, *modules: str) -> None:
    for module in modules:
        try:
            import_module(module)
        except ImportError as error:
            raise HandfitError(f"This needs {module} ({error}). Run: pip install 'handfit[{extra}]'") from error
