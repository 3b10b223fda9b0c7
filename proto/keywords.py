"""The keywords of a client's calls. A class only gathers options, and is never instantiated.

Type checkers read keywords.pyi in place of this file. `make options` writes it.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..engine.model.options import PredictOptions
from ..engine.options import CONNECTION, GENERAL, Names
from ..engine.settings import Settings


class Connection:
    server: str = CONNECTION.option("HOST:PORT", "Call this server.", variable="ELVER_SERVER")
    registry: str = CONNECTION.option(
        "URL",
        "With no server, work in this process on this database. Default: sqlite:///elver.db.",
        variable="ELVER_REGISTRY",
    )
    token: str = CONNECTION.option("TEXT", "Your access token.", variable="ELVER_TOKEN")
    ca_file: Path | str = CONNECTION.option(
        "FILE", "Use TLS, trusting this PEM certificate.", variable="ELVER_CA_FILE"
    )


class Repeatable:
    request_id: str = GENERAL.option("TEXT", "Repeating it returns the first result.")


class Promoting(Repeatable):
    promote: str = GENERAL.option("ALIAS", "Take this alias, if no worse than its holder.")
    test: Any = GENERAL.option("DATA", "Trusted surveys to judge that on.")
    test_response: str = GENERAL.option("COL", "Their response, if it has another name.")


class Submit(Promoting, Settings):
    provenance: Mapping[str, Any] = GENERAL.option()
    retrain: str = GENERAL.option()


class Predict(PredictOptions):
    shift: Mapping[str, float | str] = GENERAL.option()
    network: str = GENERAL.option()
    within: float = GENERAL.option()
    where: Mapping[str, Any] = GENERAL.option()
    remove_barrier: Any = GENERAL.option()
    extras: Sequence[str] = GENERAL.option()
    first_row: int = GENERAL.option()


class Curves:
    predictors: Names = GENERAL.option("A,B...", "Give these curves in full.")
    points: int = GENERAL.option("N", "Points along each curve. Default: 100.")
    pairs: Sequence[Sequence[str]] = GENERAL.option()
    at: Mapping[str, Any] = GENERAL.option()


class Explain(Curves):
    parts: Names = GENERAL.option(
        "A,B...",
        "Any of permutation, curves, interactions, surfaces, fits, performance, ranges. "
        "Default: all.",
    )
