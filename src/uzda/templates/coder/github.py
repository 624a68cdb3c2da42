"""Issues and pull requests: GitHub's if CODER_GITHUB names a repository, else the files in issues/."""

import os
from pathlib import Path
from typing import Annotated, Any

import aiohttp
from pydantic import Field
from repository import Branch, git

from uzda import ToolError, read_text, tool


async def api(method: str, path: str, **options: Any) -> Any:
    if not (token := os.getenv("GITHUB_TOKEN")):
        raise ToolError("Set GITHUB_TOKEN.")
    url = f"{os.getenv('GITHUB_API_URL', 'https://api.github.com')}/repos/{os.environ['CODER_GITHUB']}/{path}"
    headers = {
        "Authorization": f"Bearer {token}",
        "Accept": "application/vnd.github+json",
        "X-GitHub-Api-Version": "2022-11-28",
    }
    async with aiohttp.request(method, url, headers=headers, **options) as reply:
        if 400 <= reply.status < 500:
            raise ToolError(f"GitHub refused with {reply.status}: {(await reply.text())[:300]}")
        reply.raise_for_status()  # after any other failure, the request may have had its effect
        return await reply.json()


@tool(effect="read")
async def read_issue(number: Annotated[int, Field(ge=1)]) -> dict[str, Any]:
    """An issue's title and text."""
    if os.getenv("CODER_GITHUB"):
        issue = await api("GET", f"issues/{number}")
        title, body = issue["title"], issue["body"] or ""
    else:
        title, _, body = read_text(Path(__file__).parent / "issues" / f"{number}.md").strip().partition("\n")
    if not title:
        raise ToolError(f"Issue {number} is empty.")
    return {"number": number, "title": " ".join(title.lstrip("#").split()), "body": body.strip()}


@tool(effect="write", idempotent=True)
async def open_pull_request(branch: Branch) -> str:
    """Open a pull request for a pushed branch, in the words of its commit, unless it has one."""
    if not (name := os.getenv("CODER_GITHUB")):
        return "CODER_GITHUB is not set, so no pull request was opened."
    if found := await api("GET", "pulls", params={"head": f"{name.split('/')[0]}:{branch}", "state": "all"}):
        return f"The pull request is {found[0]['html_url']}"
    title, _, body = git("log", "-1", "--format=%B", f"origin/{branch}").partition("\n")
    pull = {"title": title, "body": body.strip(), "head": branch, "base": git("branch", "--show-current")}
    return f"The pull request is {(await api('POST', 'pulls', json=pull))['html_url']}"
