"""A root folder, and what an agent must not see or change under it. The sandbox keeps to the same bounds."""

import sys
from pathlib import Path

from uzda.toolkits import Site
from uzda.toolkits.workspace.settings import Folder
from uzda.types import ToolError

_OWN_CODE = "The agent's own contract or code is loaded from this folder, so it could rewrite them."


class Bounds:
    def __init__(self, settings: Folder, site: Site) -> None:
        self.site, self.read_only = site, settings.read_only
        try:
            self.root = (site.folder / settings.folder).resolve(strict=True)
            self._named = [(self.root / name).resolve(strict=True) for name in settings.protect]
        except (OSError, RuntimeError, ValueError) as error:
            raise site.error(f"Cannot find {getattr(error, 'filename', settings.folder)}. Create it first.") from None
        if not self.root.is_dir():
            raise site.error(f"{settings.folder} is not a folder.")
        if not all(self.root in path.parents for path in self._named):
            raise site.error("`protect` names files and folders under the root.")
        try:
            self.protected()
        except ToolError:
            raise site.error(f"{_OWN_CODE} Give it a folder of its own, or set `read_only: true`.") from None

    def store(self) -> Path:
        """Not asked for at load, which must not create the store."""
        store = self.site.data().parent
        if self.root.is_relative_to(store):
            raise ToolError("The workspace lies inside the agent's store, so it cannot be used.")
        return store

    def protected(self) -> list[Path]:
        """What must not change under the root.

        Whole folders, as a new file beside a tools file can be imported. Loading one puts its folder on `sys.path`,
        which may happen after this toolkit is loaded, so the list is made afresh.
        """
        if self.read_only:
            return []
        own = {self.site.folder, *(Path(entry).resolve() for entry in (sys.prefix, *sys.path))}
        if self.root in own:
            raise ToolError(_OWN_CODE)
        return [
            path for path in (*own, *self._named, *self.site.files) if path.is_relative_to(self.root) and path.exists()
        ]
