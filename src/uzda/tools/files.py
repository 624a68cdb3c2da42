"""Loads the Python files that a contract names."""

import sys
import traceback
from hashlib import sha256
from pathlib import Path
from types import ModuleType

from uzda.types import ContractError


def load_module(path: Path) -> ModuleType:
    """Runs the file afresh, under a name of its own, as many agents have a `tools.py`."""
    full = path.resolve()
    module = ModuleType(f"uzda_tools_{sha256(bytes(full)).hexdigest()[:12]}")
    module.__file__ = str(full)
    sys.modules[module.__name__] = module
    if str(full.parent) not in sys.path:
        sys.path.append(str(full.parent))  # so that it can import its neighbours
    try:
        exec(compile(full.read_bytes(), full, "exec"), module.__dict__)
    except ContractError:
        raise
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(full)]
        line = lines[-1] if lines else getattr(error, "lineno", 1)
        raise ContractError(f"{path}:{line}: {type(error).__name__}: {getattr(error, 'msg', error)}") from error
    return module
