"""The list of commands, without the time that it takes Typer to build all their options."""

from copy import copy

import typer
from typer.models import CommandInfo


def without_options(app: typer.Typer) -> typer.Typer:
    """An app with the same `--help`, whose commands take nothing and do nothing."""
    bare = copy(app)
    bare.registered_commands = list(map(_name_and_help, app.registered_commands))
    bare.registered_groups = list(map(copy, app.registered_groups))
    for group in bare.registered_groups:
        group.typer_instance = group.typer_instance and without_options(group.typer_instance)
    return bare


def _name_and_help(command: CommandInfo) -> CommandInfo:
    def nothing() -> None: ...

    if command.callback:
        nothing.__name__, nothing.__doc__ = command.callback.__name__, command.callback.__doc__
    bare = copy(command)
    bare.callback = nothing
    return bare
