"""Brings a model from the Hugging Face hub into the cache."""

import atexit
import hashlib
import os
import shutil
from collections.abc import Callable
from pathlib import Path

import huggingface_hub as hub
from filelock import FileLock
from huggingface_hub import errors
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeRemainingColumn

from uzda.types import ModelError


class Repo:
    """One commit of a repository, and a scratch folder for its files."""

    def __init__(self, name: str, parts: Path, progress: Progress) -> None:
        self.name, self.progress = name, progress
        info = hub.model_info(name, timeout=hub.constants.HF_HUB_ETAG_TIMEOUT)
        self.files, self._commit = [sibling.rfilename for sibling in info.siblings or ()], info.sha
        self.folder = parts / Path(str(info.sha)).name  # by commit, so that halves of two versions are never joined

    def get(self, file: str) -> Path:
        self.folder.mkdir(parents=True, exist_ok=True)
        url = hub.hf_hub_url(self.name, file, revision=self._commit)
        return _download(url, self.folder / file.replace("/", "--"), self.progress)


def fetch(name: str, target: Path, build: Callable[[Repo], Path]) -> None:
    """Makes `target` the file or folder that `build` makes of `owner/repo`. It appears whole or not at all."""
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
                built = build(Repo("/".join(name.split("/")[:2]), parts, progress))
                for path in built.iterdir() if built.is_dir() else [built]:
                    with path.open("rb+") as file:
                        os.fsync(file.fileno())
                os.replace(built, target)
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
