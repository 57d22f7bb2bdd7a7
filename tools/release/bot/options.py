"""The `[bot]` table of the settings."""

from typing import Annotated, Literal

from msgspec import Meta

from ..project import Project
from ..settings import Table

Open = Literal["merge", "cancel", "rebase", "label", "rerun", "triage"]


class BotSettings(Table, frozen=True):
    name: Annotated[str, Meta(pattern=r"\A@?[A-Za-z0-9][\w-]{0,38}\Z")] = "rlbot"
    author_commands: tuple[Open, ...] = ("triage",)
    """What a pull request's author may ask for without write access."""
    reserved_labels: tuple[str, ...] = ()
    """Patterns for more labels that only those with write access may ask for."""
    triage_comments: bool = False
    """Whether to keep triage's comment on every pull request, as its workflows end."""

    @property
    def mention(self) -> str:
        return f"@{self.name.removeprefix('@')}"


def settings_of(project: Project) -> BotSettings:
    return project.settings.table("bot", BotSettings)
