"""The `elver` command: its subcommands, and the exit status of each kind of error."""

import atexit
import gc
import importlib
import logging
import os
import sys
from typing import Any

import click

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


class _Elver(click.Group):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        # A short command would spend much of its time collecting among its libraries' objects.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        return super().__call__(*args, **kwargs)

    def invoke(self, ctx: click.Context) -> Any:
        logging.getLogger("elver.workflows").addHandler(logging.lastResort or logging.NullHandler())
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
        command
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
def main() -> None:
    """Fit species distribution models, keep every version, and score whole river networks."""


if __name__ == "__main__":
    main()
