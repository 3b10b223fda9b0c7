"""The `elver` command: its subcommands, and the exit status of each kind of error."""

import atexit
import gc
import io
import logging
import os
import signal
import sys
from typing import Any

import click

from ..gis.guesses import Guess
from ..report.commands import as_flag
from . import (
    connectivity,
    demo,
    explaining,
    jobs,
    retraining,
    rivers,
    scoring,
    serving,
    tables,
    training,
    trends,
    versions,
)
from .flags import example
from .options import error_text, exit_status, notice

# Under their headings in the help. Each imports what is slow to load inside its function.
_COMMANDS = {
    "Start here": [demo.demo, serving.ui],
    "Rivers": [rivers.network, rivers.snap, connectivity.connectivity, tables.copy],
    "Fit and map": [
        training.train,
        retraining.retrain,
        retraining.average,
        scoring.score,
        scoring.predict,
        scoring.map_,
    ],
    "Judge and explain": [
        tables.show,
        scoring.evaluate,
        explaining.explain,
        explaining.report,
        explaining.compare,
        trends.trend,
    ],
    "Versions": [versions.list_, versions.diff, versions.tag, versions.export, versions.import_],
    "Aliases": [versions.promote, versions.rollback, versions.unalias, versions.history],
    "Remove versions": [versions.delete, versions.prune],
    "Run a service": [serving.serve, serving.worker, jobs.jobs, serving.tokens, serving.db],
}


def _with_flags(record: logging.LogRecord) -> bool:
    """Words any setting that a notice names as its flag."""
    if isinstance(record.args, tuple):
        record.args = tuple(
            text.advice.worded(as_flag) if isinstance(text, Guess) else text for text in record.args
        )
    return True


class _WithoutPandas:
    """Hides pandas from pyarrow and pyogrio, which would spend 0.15 s on it for nothing."""

    def find_spec(self, name: str, *where: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)


class _Elver(click.Group):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        # A short command would spend much of its time collecting among its libraries' objects.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        if not any(word == "import" or word.startswith("--dask") for word in sys.argv):
            sys.meta_path.insert(0, _WithoutPandas())  # R's files and Dask do use it
        # As after Ctrl-C, a half-written output is then cleared away and a job is cancelled.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        # Windows would write to a file or a pipe in a code page, which has no macrons.
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper) and not stream.isatty():
                stream.reconfigure(encoding="utf-8", errors="backslashreplace")
        return super().__call__(*args, **kwargs)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        widest = max(map(len, self.commands))
        room = formatter.width - widest - 6
        for heading, commands in _COMMANDS.items():
            rows = [(f"{x.name:<{widest}}", x.get_short_help_str(room)) for x in commands]
            with formatter.section(heading):
                formatter.write_dl(rows)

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
    commands=[command for commands in _COMMANDS.values() for command in commands],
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
