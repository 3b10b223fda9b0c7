"""The versions that score a table, and what its record says of them."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from ..engine.data.columns import find_column, found_columns
from ..engine.data.table import Table
from ..engine.model.options import PredictOptions
from ..engine.model.summary import Summary
from ..gis.records import FileRecord, release
from ..gis.records.scores import About, ModelRecord, Unmodelled
from ..proto.provenance import LayoutRecord, Provenance
from ..proto.references import is_pattern
from ..proto.results import Version
from ..surveys.species.census import unmodelled
from .options import ScoreOptions
from .richness import why_no_richness, without_models


@dataclass(frozen=True)
class ScoredModel:
    name: str
    version: int
    checksum: str
    summary: Summary
    predict: Callable[[Table, PredictOptions, int], Table]  # as `Model.predict`
    fetch: Callable[[], bytes]  # gives the stored model, for the workers of a cluster
    provenance: Provenance = field(default_factory=Provenance)
    starred: bool = False  # whether a reference such as fish-* named it
    unmodelled: Sequence[Unmodelled] = ()  # the species that the same reference has no model of

    @property
    def record(self) -> ModelRecord:
        """What a scored file records of the model."""
        species, layout = self.provenance.species, self.provenance.layout or LayoutRecord()
        layout = dataclasses.replace(layout, species_group=None, visits=None, background=None)
        return ModelRecord(
            name=self.name,
            version=self.version,
            checksum=self.checksum,
            about=About.of_model(self.summary),
            species=species,
            layout=layout if species else None,
        )

    @property
    def ref(self) -> str:
        return f"{self.name}:{self.version}"

    def gives_probability(self, options: PredictOptions) -> bool:
        summary = self.summary
        is_relative = summary.settings.balance or summary.settings.combine == "vote"
        return summary.is_binary and not is_relative and options.scale == "response"

    def inputs_besides(self, names: Iterable[str]) -> list[str]:
        given = found_columns(names, self.summary.inputs)
        return [name for name in self.summary.inputs if name not in given]


def scored_models(
    named: Mapping[str, Sequence[Version]],
    predict: Callable[[str, Table, PredictOptions, int], Table],
    fetch: Callable[[str], bytes],
) -> list[ScoredModel]:
    """The versions that some references mean, each once. Both functions take a numbered one."""
    models = {}
    for ref, versions in named.items():
        others = unmodelled(ref, versions) if is_pattern(ref) else ()
        for version in versions:
            version.provenance.require_readable(version.ref)
            models[version.ref] = ScoredModel(
                version.name,
                version.version,
                version.checksum,
                version.summary,
                functools.partial(predict, version.ref),
                functools.partial(fetch, version.ref),
                version.provenance,
                is_pattern(ref),
                others,
            )
    return list(models.values())


def lineage_record(scored: str, references: Mapping[str, Mapping[str, str]]) -> FileRecord:
    """Record when a table was scored, which table, and what each reference meant then."""
    meant = {ref: dict(checksums) for ref, checksums in references.items()}
    return FileRecord(
        made=datetime.now(UTC).isoformat("T", "seconds"), scored=scored, references=meant
    )


def cautions(models: Sequence[ScoredModel], options: ScoreOptions) -> list[str]:
    """What to tell whoever scores with these models."""
    notices = []
    if is_community(models) and (reason := why_no_richness(models, options)):
        notices.append(reason)
    elif is_community(models) and not any(model.provenance.census for model in models):
        notices.append(
            "Richness leaves out any species with no model, as these versions do not record "
            "which there were. Train the community again to count them."
        )
    return notices + [f"{x.ref}: {text}" for x in models for text in x.summary.cautions]


def is_community(models: Sequence[ScoredModel]) -> bool:
    return any(model.starred for model in models)


def gives_richness(models: Sequence[ScoredModel], options: PredictOptions) -> bool:
    return is_community(models) and not why_no_richness(models, options)


def run_record(models: Sequence[ScoredModel], options: ScoreOptions) -> FileRecord:
    """Record the models and the options, so that a reader can make the output again."""
    has_richness = gives_richness(models, options)
    given = {k: v for k, v in dataclasses.asdict(options).items() if v not in (None, {}, ())}
    return dataclasses.replace(
        FileRecord.of(FileRecord() | given),
        elver=release(),
        models=[model.record for model in models],
        community=is_community(models) or None,
        richness=has_richness or None,
        unmodelled=without_models(models) if has_richness else None,
        probabilities=[model.ref for model in models if model.gives_probability(options)],
    )


def segment_ids(models: Sequence[ScoredModel], rename: Mapping[str, str]) -> list[str]:
    """The file's possible names for the id that the models were trained with."""
    ids = [id for model in models if (id := model.summary.settings.id)]
    return [*(old for old, new in rename.items() if find_column(new, ids)), *ids]
