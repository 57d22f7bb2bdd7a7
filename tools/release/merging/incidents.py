"""An open issue that stops all merging."""

from ..github import issues
from ..github.client import GitHub
from ..github.errors import NotFound
from ..github.issues import Issue
from ..text import without_html_comments


def blocking(github: GitHub, label: str) -> Issue | None:
    try:
        listed = issues.labelled(github, label, "open")
    except NotFound:
        return None
    for issue in listed:
        says_so = "merge blocking" in f"{issue.title}\n{without_html_comments(issue.body or '')}".lower()
        if says_so and issues.is_trusted(github, issue):
            return issue
    return None
