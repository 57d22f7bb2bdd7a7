"""The commands that a comment can give, in pytorchbot's grammar. A line is split as a shell would, and never run."""

import re
import shlex
from dataclasses import dataclass

import click

from ..github import markdown
from ..text import comma_separated

LONGEST_LINE = 4000
_MOST_LABELS = 50
_REVERT_CLASSES = ("nosignal", "ignoredsignal", "landrace", "weird", "ghfirst", "autorevert")
_PICK_CLASSES = ("regression", "critical", "fixnewfeature", "docs", "release")
_ALIASES = {"drci": "triage", "--help": "help", "-h": "help"}
_CURLY_QUOTES = str.maketrans("“”", '""')


class Malformed(Exception):
    """The line is addressed to the bot, but is no command."""


@dataclass(frozen=True)
class Merge:
    force: str | None
    ignore_current: bool
    rebase: str | None
    """Empty for the usual branch."""
    base: str | None


@dataclass(frozen=True)
class Cancel:
    pass


@dataclass(frozen=True)
class Revert:
    message: str
    classification: str


@dataclass(frozen=True)
class Rebase:
    branch: str | None
    base: str | None


@dataclass(frozen=True)
class CherryPick:
    onto: str
    classification: str
    fixes: str | None


@dataclass(frozen=True)
class Label:
    names: tuple[str, ...]


@dataclass(frozen=True)
class Rerun:
    flaky: bool


@dataclass(frozen=True)
class Triage:
    pass


@dataclass(frozen=True)
class Help:
    pass


Command = Merge | Cancel | Revert | Rebase | CherryPick | Label | Rerun | Triage | Help

_GROUP = click.Group()
_base_option = click.option("--base")


@_GROUP.command("merge", options_metavar="[-i | -f REASON] [-r [BRANCH]] [--base BRANCH]")
@click.option("-f", "--force")
@click.option("-i", "--ignore-current", is_flag=True)
@click.option("-r", "--rebase", is_flag=False, flag_value="")
@_base_option
def _merge(force: str | None, ignore_current: bool, rebase: str | None, base: str | None) -> Command:
    """Merge an approved pull request, once its checks pass.
    -i ignores the jobs that have failed so far, -f skips the checks, and -r rebases first."""
    if force is not None and ignore_current:
        raise Malformed("Choose one of `-f` and `-i`.")
    if force is not None and len(force.split()) < 2:
        raise Malformed("`-f` needs a reason of two words or more, in quotes.")
    return Merge(force, ignore_current, rebase, base)


@_GROUP.command("cancel", options_metavar="")
def _cancel() -> Command:
    """Withdraw a merge that has not happened yet."""
    return Cancel()


@_GROUP.command("revert", options_metavar=f"-m MESSAGE -c {{{','.join(_REVERT_CLASSES)}}}")
@click.option("-m", "--message", required=True)
@click.option("-c", "--classification", required=True, type=click.Choice(_REVERT_CLASSES))
def _revert(message: str, classification: str) -> Command:
    """Take it back, with whatever landed above it in its stack."""
    if not message.strip() or not message.isprintable():
        raise Malformed("`-m` needs a message in plain text.")
    return Revert(message, classification)


@_GROUP.command("rebase", options_metavar="[-b BRANCH | -s] [--base BRANCH]")
@click.option("-b", "--branch")
@click.option("-s", "--stable", is_flag=True)
@_base_option
def _rebase(branch: str | None, stable: bool, base: str | None) -> Command:
    """Rebase it onto BRANCH. The default, or -s, is viable/strict if that exists, and otherwise its base."""
    if stable and branch:
        raise Malformed("Choose one of `-b` and `-s`.")
    return Rebase(branch, base)


@_GROUP.command("cherry-pick", options_metavar=f"--onto BRANCH -c {{{','.join(_PICK_CLASSES)}}} [--fixes ISSUE]")
@click.option("--onto", "--into", required=True, multiple=True)
@click.option("-c", "--classification", required=True, type=click.Choice(_PICK_CLASSES))
@click.option("--fixes")
def _cherry_pick(onto: tuple[str, ...], classification: str, fixes: str | None) -> Command:
    """Open a backport of it, once it has landed."""
    if len(set(onto)) > 1:
        raise Malformed("`--onto` takes one branch. Write a comment for each.")
    return CherryPick(onto[0], classification, fixes)


@_GROUP.command("label", options_metavar="")
@click.argument("names", nargs=-1, required=True, metavar="NAME...")
def _label(names: tuple[str, ...]) -> Command:
    """Add labels that the repository has."""
    if not 0 < len(distinct := comma_separated(names)) <= _MOST_LABELS:
        raise Malformed(f"Name from 1 to {_MOST_LABELS} labels.")
    return Label(tuple(distinct))


@_GROUP.command("rerun", options_metavar="[--flaky]")
@click.option("--flaky", is_flag=True)
def _rerun(flaky: bool) -> Command:
    """Run the failed jobs again. With --flaky, only those that triage finds to have failed by chance."""
    return Rerun(flaky)


@_GROUP.command("triage", options_metavar="")
def _triage() -> Command:
    """Say which failures are new, flaky or the trunk's."""
    return Triage()


@_GROUP.command("help", options_metavar="", context_settings={"allow_extra_args": True})
def _help() -> Command:
    """Show this."""
    return Help()


def addresses(line: str, mention: str) -> bool:
    return re.match(rf"{re.escape(mention)}(?:\s|$)", line, re.IGNORECASE) is not None


def parse(line: str) -> tuple[str, Command]:
    """The command's name, and the command. `line` starts with the mention."""
    if len(line) > LONGEST_LINE:
        raise Malformed(f"The line is over the limit of {LONGEST_LINE:,} characters.")
    try:
        words = shlex.split(" ".join(line.translate(_CURLY_QUOTES).split()))[1:]
    except ValueError as error:
        raise Malformed(f"{error}.") from error
    if not words:
        raise Malformed("Name a command.")
    name = _ALIASES.get(words[0], words[0])
    if (command := _GROUP.commands.get(name)) is None:
        raise Malformed(f"There is no command {name}.")
    if words[1:] in (["-h"], ["--help"]):
        return "help", Help()
    try:
        with command.make_context(name, words[1:], help_option_names=[]) as context:
            parsed: Command = command.invoke(context)
    except click.UsageError as error:
        raise Malformed(error.format_message()) from error
    return name, parsed


def usage(mention: str) -> str:
    """In Markdown. It is a code block, so it commands nothing itself."""
    lines = []
    for name, command in _GROUP.commands.items():
        pieces = command.collect_usage_pieces(click.Context(command))
        lines.append(" ".join(filter(None, [mention, name, *pieces])))
        lines += [f"    {line.strip()}" for line in (command.help or "").splitlines()]
    return (
        f"Usage: put one of these on a line of its own, in a new comment.\n\n{markdown.code_block(chr(10).join(lines))}"
    )
