"""A page for each program, with every command's `--help`."""

from collections.abc import Iterator

import click

_WIDTH = 76


def page(name: str, program: click.Command) -> str:
    top = click.Context(program, info_name=name, terminal_width=_WIDTH, **program.context_settings)
    parts = [f"# `{name}`", "This page is generated from the code. It shows what `--help` prints."]
    for context in _contexts(top):
        if context.parent:
            level = "##" if context.parent is top else "###"
            parts.append(f"{level} `{context.command_path.removeprefix(name).strip()}`")
        parts.append(f"```text\n{context.get_help()}\n```")
    return "\n\n".join(parts) + "\n"


def _contexts(context: click.Context) -> Iterator[click.Context]:
    yield context
    if isinstance(group := context.command, click.Group):
        for name in group.list_commands(context):
            if (command := group.get_command(context, name)) and not command.hidden:
                yield from _contexts(click.Context(command, parent=context, info_name=name))
