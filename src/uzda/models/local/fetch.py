"""Brings a model from the Hugging Face hub into the cache, as one GGUF file."""

import atexit
import hashlib
import os
import re
import shutil
from pathlib import Path

import huggingface_hub as hub
from filelock import FileLock
from huggingface_hub import errors
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeRemainingColumn

from uzda.models.local.convert import SETTINGS, check, convert
from uzda.types import ModelError, suggest

QUANTISATIONS = ("q4_k_m", "q4_0", "q4_k", "q5_k", "q4", "q5", "q6", "q8")  # the best trade of size for quality first


def fetch(name: str, target: Path) -> None:
    """Make `target` from `owner/repo` or `owner/repo/file.gguf`. It appears whole or not at all."""
    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), DownloadColumn(), TimeRemainingColumn()
    progress = Progress(*columns, console=console, redirect_stdout=False, redirect_stderr=False)
    atexit.register(progress.live.stop)  # Ctrl-C abandons this thread, and the terminal needs its cursor back
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        console.print(f"Fetching {name} into {target.parent}. This happens once.", markup=False, soft_wrap=True)
        with FileLock(f"{target}.lock"), progress:
            if not target.exists():  # another process may have made it while we waited for the lock
                parts = Path(f"{target}.parts")
                with _build(name, parts, progress).open("rb+") as built:
                    os.fsync(built.fileno())
                os.replace(built.name, target)
                shutil.rmtree(parts)
    except ModelError:
        raise
    except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
        raise ModelError(f"The hub has no open model {name}. Check the name; set HF_TOKEN if it is gated.") from error
    except Exception as error:  # the hub's HTTP library, and so its errors, changes between its releases
        cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        if type(error) is OSError or getattr(error, "filename", None):  # the hub's errors are subclasses
            advice = f"Free some space in {target.parent}, or set UZDA_CACHE to another folder"
        else:
            advice = f"Check the name and the connection to {hub.constants.ENDPOINT}"
        raise ModelError(f"Cannot fetch {name}: {cause}. {advice}. A download goes on where it stopped.") from error


def _build(name: str, parts: Path, progress: Progress) -> Path:
    repo, file = "/".join(name.split("/")[:2]), "/".join(name.split("/")[2:])
    info = hub.model_info(repo, timeout=hub.constants.HF_HUB_ETAG_TIMEOUT)
    files = [sibling.rfilename for sibling in info.siblings or ()]
    folder = parts / Path(str(info.sha)).name  # by commit, so that halves of two versions are never joined
    folder.mkdir(parents=True, exist_ok=True)

    def get(file: str) -> Path:
        return _download(hub.hf_hub_url(repo, file, revision=info.sha), folder / Path(file).name, progress)

    # Split files and vision projectors do not run alone.
    ggufs = [each for each in files if each.endswith(".gguf") and not re.search(r"-of-\d+\.gguf|mmproj", each)]
    if file and file not in ggufs:
        raise ModelError(f"{repo} has no single-file model {file}. {suggest(file, ggufs)}")
    if ggufs:
        return get(file or min(ggufs, key=lambda each: ([q not in each.lower() for q in QUANTISATIONS], len(each))))
    weights = [each for each in files if re.fullmatch(r"model(-\d+-of-\d+)?\.safetensors", each)]
    if not weights or not set(SETTINGS) <= set(files):
        raise ModelError(f"{repo} has no single-file GGUF and nothing to convert. Name a repository of GGUF files.")
    settings = check(repo, *map(get, SETTINGS))  # refuse before the gigabytes, not after
    return convert(repo, settings, [get(each) for each in weights], folder / "converted", progress)


def _download(url: str, path: Path, progress: Progress) -> Path:
    """`hf_hub_download` starts from zero in each new process, so this keeps and extends its own partial file."""
    if path.exists():
        return path
    remote = hub.get_hf_file_metadata(url)
    partial = Path(f"{path}.partial")
    with partial.open("ab+") as file:
        file.seek(0)
        digest = hashlib.file_digest(file, "sha256")
        task = progress.add_task(f"Downloading {path.name}", total=remote.size, visible=(remote.size or 0) > 10**7)
        if remote.size is None or file.tell() < remote.size:
            headers = build_hf_headers() | {"Range": f"bytes={file.tell()}-", "Accept-Encoding": "identity"}
            timeout = hub.constants.HF_HUB_DOWNLOAD_TIMEOUT
            with hub.get_session().stream("GET", url, headers=headers, timeout=timeout, follow_redirects=True) as got:
                hub.hf_raise_for_status(got)
                if got.status_code != 206:  # a mirror that ignores ranges sends it all
                    file.truncate(file.seek(0))
                    digest = hashlib.sha256()
                for chunk in got.iter_bytes():
                    file.write(chunk)
                    digest.update(chunk)
                    progress.update(task, completed=file.tell())
        progress.update(task, completed=file.tell())
    # The hub's tag for a large file is its SHA-256.
    wrong_hash = len(remote.etag or "") == 64 and remote.etag != digest.hexdigest()
    if wrong_hash or remote.size not in (None, partial.stat().st_size):
        partial.unlink()
        raise ModelError(f"The download of {path.name} was damaged and has been deleted. Run again to fetch it anew.")
    return partial.rename(path)
