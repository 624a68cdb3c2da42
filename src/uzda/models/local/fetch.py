"""Finds or makes one GGUF file in a repository of the hub."""

import re
from pathlib import Path

from uzda.models.hub import Repo
from uzda.models.local.convert import SETTINGS, check, convert
from uzda.types import ModelError, suggest

QUANTISATIONS = ("q4_k_m", "q4_0", "q4_k", "q5_k", "q4", "q5", "q6", "q8")  # the best trade of size for quality first


def gguf_of(name: str, repo: Repo) -> Path:
    """`name` is `owner/repo` or `owner/repo/file.gguf`."""
    file = "/".join(name.split("/")[2:])
    # Split files and vision projectors do not run alone.
    ggufs = [it for it in repo.files if it.endswith(".gguf") and not re.search(r"-of-\d+\.gguf|mmproj", it)]
    if file and file not in ggufs:
        raise ModelError(f"{repo.name} has no single-file model {file}. {suggest(file, ggufs)}")
    if ggufs:
        return repo.get(file or min(ggufs, key=lambda it: ([q not in it.lower() for q in QUANTISATIONS], len(it))))
    weights = [it for it in repo.files if re.fullmatch(r"model(-\d+-of-\d+)?\.safetensors", it)]
    if not weights or not set(SETTINGS) <= set(repo.files):
        raise ModelError(
            f"{repo.name} has no single-file GGUF and nothing to convert. Name a repository of GGUF files."
        )
    settings = check(repo.name, *map(repo.get, SETTINGS))  # refuse before the gigabytes, not after
    return convert(repo.name, settings, [*map(repo.get, weights)], repo.folder / "converted", repo.progress)
