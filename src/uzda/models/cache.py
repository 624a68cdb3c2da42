"""Where downloaded models and looked-up prices are kept."""

import os
from pathlib import Path


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    return Path(os.environ.get("UZDA_CACHE") or user_cache_path("uzda")).expanduser()
