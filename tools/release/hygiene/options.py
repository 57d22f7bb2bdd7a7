"""The `[pulls]` table of the settings."""

from typing import Annotated

from msgspec import Meta

from ..project import Project
from ..settings import Table


class PullSettings(Table, frozen=True):
    title_labels: bool = True
    kind_labels: dict[str, str] = {}  # noqa: RUF012
    """For a title's tag or type, its label."""
    path_labels: dict[str, tuple[str, ...]] = {}  # noqa: RUF012
    """For a label, its patterns."""
    linked_issue: bool = False
    no_issue_label: str = "no issue"
    agreement: Annotated[str, Meta(pattern=r"\Ahttps?://[^\s<>]+\Z", max_length=2000)] | None = None
    """The address of the contributor agreement."""
    dco: bool = False
    exempt: tuple[str, ...] = ()
    """Logins that need not sign or link an issue. Apps never need to."""

    def exempts(self, login: str) -> bool:
        return login.endswith("[bot]") or login.lower() in map(str.lower, self.exempt)


def settings_of(project: Project) -> PullSettings:
    return project.settings.table("pulls", PullSettings)
