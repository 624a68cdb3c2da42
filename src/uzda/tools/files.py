"""Loads the Python files that a contract names.

Many agents have a `tools.py` and a `db.py`, and one must never get another's. So these files, and the neighbours
that they import, look in their own folder before any other agent's.
"""

import builtins
import sys
import traceback
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from uzda.types import ContractError

_folders: set[Path] = set()


def load_module(path: Path) -> ModuleType:
    """Runs the file afresh. What it raises becomes a `ContractError` with the line."""
    full = path.resolve()
    _folders.add(full.parent)
    if str(full.parent) not in sys.path:
        sys.path.append(str(full.parent))
    try:
        return _run(full, _private_name(full))
    except ContractError:
        raise
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(full)]
        line = lines[-1] if lines else getattr(error, "lineno", 1)
        raise ContractError(f"{path}:{line}: {type(error).__name__}: {getattr(error, 'msg', error)}") from error


def _private_name(path: Path) -> str:
    return f"uzda_tools_{sha256(bytes(path)).hexdigest()[:12]}"


def _run(path: Path, name: str) -> ModuleType:
    def import_nearby(name: str, *more: Any, **options: Any) -> ModuleType:
        return _neighbour(path.parent, name) or builtins.__import__(name, *more, **options)

    module = sys.modules[name] = ModuleType(name)
    vars(module).update(__file__=str(path), __builtins__=vars(builtins) | {"__import__": import_nearby})
    try:
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except BaseException:
        del sys.modules[name]
        raise
    return module


def _neighbour(folder: Path, name: str) -> ModuleType | None:
    """The module `name` of `folder`, or None where an ordinary import is right."""
    top = name.partition(".")[0]
    file, package = folder / f"{top}.py", folder / top / "__init__.py"
    if not (file.is_file() or package.is_file()):
        return None
    spec = None if top in sys.modules else find_spec(top)
    usual = Path((spec.origin if spec else getattr(sys.modules.get(top), "__file__", None)) or file).resolve()
    if usual == package or not {usual.parent, usual.parent.parent} & _folders:  # ours, or an installed library
        return None
    if not file.is_file():
        raise ImportError(f"Another agent in this process has a package '{top}' too, in {usual.parent}. Rename one")
    own = _private_name(file)
    if usual == file and own not in sys.modules:  # the program may import it too, and should get the same one
        own = top
    return sys.modules.get(own) or _run(file, own)
