"""`elver jobs`: the queue of jobs that train and score."""

import itertools
from typing import TYPE_CHECKING, Any

import click

from .flags import GroupedCommand, example
from .listing import print_records, print_rows
from .options import connected, error_text, json_option, print_json, progress_bar
from .tables import print_shown

if TYPE_CHECKING:
    from ..client import Client, Job

_job_argument = click.argument("job", type=click.IntRange(1))


@click.group(epilog=example("elver jobs list --state running"))
def jobs() -> None:
    """List, follow and cancel the jobs that train and score."""


jobs.command_class = GroupedCommand


@jobs.command("list", epilog=example("elver jobs list eel --state failed"))
@click.argument("name", required=False)
@click.option("--state", metavar="queued|running|succeeded|failed|cancelled", help="Only these.")
@click.option("--limit", type=click.IntRange(1), default=50, metavar="N", help="Default: 50.")
@json_option
@connected
def list_(client: "Client", name: str | None, state: str | None, limit: int, as_json: bool) -> None:
    """List jobs, newest first."""
    print_records(itertools.islice(client.jobs(name, state), limit), as_json, _row, "No jobs.")


@jobs.command(epilog=example("elver jobs show 12"))
@_job_argument
@json_option
@connected
def show(client: "Client", job: int, as_json: bool) -> None:
    """Print a job, and why it failed if it did."""
    _print_job(client.job(job), as_json)


@jobs.command(epilog=example("elver jobs wait 12"))
@_job_argument
@json_option
@connected
def wait(client: "Client", job: int, as_json: bool) -> None:
    """Wait for a job, and print its version. With no server, run it if no worker has it."""
    with progress_bar() as progress:
        version = client.wait(job, progress)
    print_shown(version, as_json)


@jobs.command(epilog=example("elver jobs cancel 12"))
@_job_argument
@json_option
@connected
def cancel(client: "Client", job: int, as_json: bool) -> None:
    """Stop a job. One that has finished stays as it is."""
    _print_job(client.cancel(job), as_json)


def _print_job(job: "Job", as_json: bool) -> None:
    if as_json:
        print_json(job.to_json())
        return
    print_rows([_row(job)], "")
    if job.error:
        from ..proto.elver_pb2 import Failure
        from ..proto.errors import from_failure

        click.echo(error_text(from_failure(Failure(**job.error))))


def _row(job: "Job") -> dict[str, Any]:
    detail = f"{job.stage} {job.progress:.0%}" if job.state == "running" else None
    return {
        "job": str(job.id),
        "makes": f"{job.name}:{job.version}" if job.version else job.name,
        "state": job.state,
        "detail": job.error["reason"] if job.error else detail,
        "attempts": job.attempt,
        "request id": job.request_id,
        "created": job.created,
    }
