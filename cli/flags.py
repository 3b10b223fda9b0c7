"""Flags made from declared options, and a command whose help puts them under headings."""

import functools
import os
from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import click

from ..engine.options import GENERAL, GROUPS, Option, options_of, pairs_by_name, refuse_unknown
from ..gis.addresses import is_address
from ..report.commands import flag

Command = Callable[..., Any]


class _PathOrAddress(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return value if is_address(value) else super().convert(value, param, ctx)


EXISTING = _PathOrAddress(exists=True, path_type=Path)
TABLE_OUTPUT = _PathOrAddress(path_type=Path)
OUTPUT = click.Path(path_type=Path)
_BY_METAVAR = {"FILE": EXISTING, "FILE.toml": EXISTING, "DATA": EXISTING, "DIR": OUTPUT}
_BY_TYPE: dict[str, "click.ParamType[Any]"] = {"float": click.FLOAT, "int": click.IntRange(0)}


class Flag(click.Option):
    """The flag of a declared option. Its value is None unless it is given."""

    def __init__(self, name: str, option: Option) -> None:
        self.option = option
        # An option with a reader is checked by it, so that Python gets the same message.
        kind = "" if option.read else option.type.removesuffix(" | None")
        self.is_pairs = kind.startswith("Mapping")
        form: dict[str, Any] = {"is_flag": True, "default": None}
        if option.metavar:
            form = {
                "metavar": option.metavar.rstrip(",."),
                "multiple": self.is_pairs or option.repeats or option.metavar.endswith("..."),
                "type": _BY_METAVAR.get(option.metavar) or _BY_TYPE.get(kind),
            }
        if kind == "str" and "|" in option.metavar:
            form["type"] = click.Choice(option.metavar.split("|"))
        if form.get("type") is EXISTING:
            form["envvar"] = option.variable  # so that a missing file is named
        text = option.described + (f" [env: {option.variable}]" if option.variable else "")
        super().__init__([flag(name), name], help=text, **form)

    def process_value(self, ctx: click.Context, value: Any) -> Any:
        value = super().process_value(ctx, value)
        if not self.multiple:
            return value
        if not value or self.option.repeats:
            return value or None
        try:
            return pairs_by_name(value) if self.is_pairs else ",".join(value)
        except ValueError as expected:
            raise click.BadParameter(f"it must be {expected}, as in {self.metavar}.") from None


class GroupedCommand(click.Command):
    """Makes its declared flags only when it is used, so that `elver --help` loads none."""

    @functools.cached_property
    def flags(self) -> list[Flag]:
        classes = map(resolve_name, getattr(self.callback, "declared", ()))
        options = {name: x for each in classes for name, x in options_of(each).items()}
        return [Flag(name, option) for name, option in options.items() if option.help]

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        return [*super().get_params(ctx), *self.flags]

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            if os.environ.get("ELVER_CALLER") == "R":  # which knows it as an argument
                known = [x.opts[-1] for x in self.get_params(ctx) if isinstance(x, click.Option)]
                typed, *names = (x[2:].replace("-", "_") for x in (error.option_name, *known))
                refuse_unknown([typed], names)
            raise

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = [x for x in self.get_params(ctx) if isinstance(x, click.Option)]
        for group in GROUPS:
            rows = [
                row
                for x in options
                if group is (x.option.group if isinstance(x, Flag) else GENERAL)
                and (row := x.get_help_record(ctx))
            ]
            if rows:
                with formatter.section(group.title):
                    formatter.write_dl(rows)


def declared(name: str, folder: str = "workflows") -> Callable[[Command], Command]:
    """Gives a `subcommand` the flags of the class of that name in a folder's `keywords.py`."""

    def add(command: Command) -> Command:
        vars(command).setdefault("declared", []).append(f"elver.{folder}.keywords:{name}")
        return command

    return add


def example(*lines: str) -> str:
    """An `epilog` that click does not wrap."""
    return "\b\nExample:\n" + "\n".join(f"  {line}" for line in lines)


def subcommand(*examples: str, name: str | None = None) -> Callable[[Command], click.Command]:
    """As `click.command`, for a GroupedCommand whose help ends in these lines."""
    return click.command(name, cls=GroupedCommand, epilog=example(*examples))
