"""The `elver` command: its subcommands, and the exit status of each kind of error."""

import atexit
import gc
import importlib
import io
import logging
import os
import signal
import sys
from typing import Any

import click

from ..gis.guesses import Guess
from ..report.commands import as_flag
from .files import with_reading_flags
from .options import error_text, example, exit_status, notice

# Each has a list COMMANDS, and imports what is slow to load inside its functions.
_MODULES = (
    "demo",
    "rivers",
    "connectivity",
    "training",
    "scoring",
    "explaining",
    "versions",
    "retraining",
    "jobs",
    "serving",
)


def _with_flags(record: logging.LogRecord) -> bool:
    """Words any setting that a notice names as its flag."""
    if isinstance(record.args, tuple):
        record.args = tuple(
            text.advice.worded(as_flag) if isinstance(text, Guess) else text for text in record.args
        )
    return True


class _Elver(click.Group):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        # A short command would spend much of its time collecting among its libraries' objects.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        # As after Ctrl-C, a half-written output is then cleared away and a job is cancelled.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        # Windows would write to a file or a pipe in a code page, which has no macrons.
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper) and not stream.isatty():
                stream.reconfigure(encoding="utf-8", errors="backslashreplace")
        return super().__call__(*args, **kwargs)

    def invoke(self, ctx: click.Context) -> Any:
        notices = logging.getLogger("elver.workflows")
        notices.addHandler(logging.lastResort or logging.NullHandler())
        notices.addFilter(_with_flags)
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.Abort, click.exceptions.Exit, BrokenPipeError):
            raise
        except Exception as error:
            if os.environ.get("ELVER_DEBUG"):
                raise
            notice(f"Error: {error_text(error)}")
            sys.exit(exit_status(error))


@click.group(
    "elver",
    cls=_Elver,
    commands=[
        with_reading_flags(command)
        for module in _MODULES
        for command in importlib.import_module(f".{module}", __package__).COMMANDS
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog=example(
        "elver network lines.gpkg --sample temp=air.tif -o rivers.gpkg",
        "elver train eel surveys.csv --response eel --network rivers.gpkg --xy lon,lat",
        "elver score eel rivers.gpkg -o map.gpkg",
    ),
)
@click.version_option(package_name="elver")
@click.pass_context
def main(context: click.Context) -> None:
    """Fit species distribution models, keep every version, and score whole river networks."""
    if context.invoked_subcommand == "score":
        gc.set_threshold(500_000)  # more objects than it imports; a server would pause too long


if __name__ == "__main__":
    main()
