import unicodedata

import numpy as np
import pandas as pd
import pytest

from elver import workflows
from elver.engine.errors import InvalidInput
from elver.engine.training.preparation import prepare
from elver.surveys.species.names import chosen, model_names

from .records import KEYWORDS, QUICK, SPECIES, frame_of, long, read, saved, wide

LONG = {"species": "taxon", "visit": "card"}
FLAGS = "--species taxon --visit card"
HABITAT = ["warmth", "shade", "method"]


def assert_is_the_truth(community, truth):
    assert community.names == SPECIES
    for name in SPECIES:
        expected = truth[["card", *HABITAT, name]].rename(columns={name: "y"})
        pd.testing.assert_frame_equal(frame_of(community, name), expected, check_dtype=False)


@pytest.mark.parametrize("seed", range(4))
def test_a_shuffled_long_table_gives_back_the_visits_it_was_made_from(seed, tmp_path):
    truth = wide(60, seed)
    assert_is_the_truth(read(saved(long(truth, seed=seed), tmp_path / "a.csv"), **LONG), truth)


@pytest.mark.parametrize("listed", ["all", "only the empty", "all, with the habitat alone"])
def test_a_file_of_visits_brings_in_the_empty_ones(listed, tmp_path):
    truth = wide(60)
    records, visits = long(truth, no_catch=None), truth.drop(columns=SPECIES)
    if listed == "only the empty":
        visits = visits[truth[SPECIES].sum(axis=1) == 0]
    if listed == "all, with the habitat alone":
        records = records.drop(columns=HABITAT)
    visits = saved(visits.astype({"card": float}), tmp_path / "visits.csv", sep=";", decimal=",")
    assert_is_the_truth(read(records, visits=visits, **LONG), truth)


def test_a_column_that_the_empty_visits_lack_is_no_predictor():
    truth = wide(60)
    community = read(long(truth, None), visits=truth[["card", "warmth"]], **LONG)
    assert list(frame_of(community, "Kōaro")) == ["card", "warmth", "y"]
    with pytest.raises(InvalidInput, match="has no 'shade', which the empty visits need"):
        read(long(truth, None), visits=truth[["card", "warmth"]], predictors="shade", **LONG)


def test_visits_that_are_written_differently_are_not_all_taken_for_empty():
    truth = wide(60)
    visits = truth.drop(columns=SPECIES).assign(card=lambda own: "C" + own.card.astype(str))
    with pytest.raises(InvalidInput, match="None of the visits"):
        read(long(truth, None), visits=visits, **LONG)


def test_the_lack_of_empty_visits_is_said(caplog):
    read(long(wide(60)), **LONG)
    assert "no empty visits" not in caplog.text
    read(long(wide(60), no_catch=None), **LONG)
    assert "There seem to be no empty visits" in caplog.text


def test_any_label_or_a_blank_can_mean_no_catch():
    truth = wide(60)
    assert_is_the_truth(read(long(truth, "Zilch"), no_catch="zilch", **LONG), truth)
    assert_is_the_truth(read(long(truth, " "), **LONG), truth)
    with pytest.raises(InvalidInput, match="Did you mean 'Zilch'"):
        read(long(truth, "Zilch"), no_catch="Zilc", **LONG)


def test_a_count_of_zero_is_an_absence_and_a_blank_one_a_presence():
    records = pd.DataFrame(
        [(1, "eel", 2), (1, "eel", 3), (2, "eel", 0), (3, "eel", None), (4, "trout", 1)],
        columns=["card", "taxon", "count"],
    )
    assert list(frame_of(read(records, amount="count", **LONG), "eel").y) == [1, 0, 1, 0]
    totals = frame_of(read(records, amount="count", family="poisson", **LONG), "eel").y
    np.testing.assert_array_equal(totals, [5, 0, np.nan, 0])
    assert list(frame_of(read(records, **LONG), "eel").y) == [1, 0, 1, 0]


@pytest.mark.parametrize("seed", range(3))
def test_a_slip_costs_one_visit_its_value_and_what_describes_the_catch_stays_out(seed):
    truth, random = wide(seed=seed), np.random.default_rng(seed)
    records = long(truth, seed=seed).reset_index(drop=True)
    records["genus"] = records.taxon.str[:3]
    records["stage"] = np.where(random.random(len(records)) < 0.02, "fry", "adult")
    row = records.duplicated("card").idxmax()
    records.loc[row, "warmth"] += 100
    table = frame_of(read(records, **LONG), SPECIES[0])
    np.testing.assert_array_equal(table.warmth, truth.warmth.mask(truth.card == records.card[row]))
    assert not {"genus", "stage", "mm"} & set(table)


def test_a_year_that_tells_visits_apart_is_fitted_and_a_site_is_not():
    truth = wide().assign(card=np.arange(240) // 8, year=2010 + np.arange(240) % 8)
    surveys = read(long(truth), species="taxon", visit="card,year").surveys(SPECIES[0], "y")
    fitted = prepare(surveys.table, surveys.settings).sites.schema.names
    assert set(fitted) == {"warmth", "shade", "method", "year"}


def test_several_columns_tell_visits_apart_and_1_10_is_not_1_1(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text(
        "site,day,taxon,depth\n1.1,2020-01-01,eel,1\n1.10,2020-01-01,trout,2\n1.1,2021-01-01,trout,3\n"
    )
    table = frame_of(read(path, species="taxon", visit="site,day"), "eel")
    assert dict(zip(table.depth, table.y, strict=True)) == {1: 1, 2: 0, 3: 0}


def test_a_gap_in_a_visit_s_column_is_filled_but_one_measured_fish_is_no_habitat():
    truth = wide(60)
    records = long(truth).reset_index(drop=True)
    repeated = records.card.duplicated()
    records.loc[records.index[repeated][:5], "warmth"] = None
    records.loc[repeated, "mm"] = None
    assert_is_the_truth(read(records, **LONG), truth)


def test_spellings_of_a_species_are_merged():
    truth = wide(60)
    records = long(truth).reset_index(drop=True)
    odd = {"Kōaro": unicodedata.normalize("NFD", "KŌARO "), "Salmo trutta": "salmo  trutta"}
    records.loc[:20, "taxon"] = records.taxon[:21].replace(odd)
    assert_is_the_truth(read(records, **LONG), truth)


def test_every_species_gets_a_model_name_of_its_own():
    names = model_names("fish", ["Kōaro", "a b", "a/b", "a_b", "x" * 200, "x" * 201])
    assert (names["Kōaro"], names["a_b"]) == ("fish-Kōaro", "fish-a_b")
    assert len(set(names.values())) == 6
    assert max(map(len, names.values())) == 100


def test_only_takes_names_with_commas_and_as_models_spell_them():
    names = ["Eel", "Galaxias sp. D", "Salmo trutta Linnaeus, 1758"]
    assert chosen("salmo trutta Linnaeus, 1758,Galaxias_sp._D", names) == names[1:]


def test_each_species_is_the_model_of_its_pivot_and_the_rest_are_listed(elver, client, tmp_path):
    truth = wide()
    visits = truth.drop(columns=SPECIES)
    noise = visits.sample(frac=0.4, random_state=1).assign(taxon="Noise")
    records = pd.concat([long(truth), visits[:2].assign(taxon="Vagrant"), noise])
    printed = elver("train fish", saved(records, tmp_path / "a.csv"), FLAGS, QUICK).stdout
    assert "Galaxias sp. D" in printed
    assert "Too rare. Only 2 of the 5 presences that a model needs: Vagrant" in printed
    assert "--keep-weak: Noise" in printed
    assert "mm (varies within a visit)" in " ".join(printed.split())
    stored = [version.name for version in client.list()]
    assert stored == ["fish-Galaxias_sp._D", "fish-Kōaro", "fish-Salmo_trutta"]
    for model, name in zip(stored, SPECIES, strict=True):
        client.train("pivot", truth[[*HABITAT, name]], response=name, **KEYWORDS)
        ours, theirs = (client.predict(ref, truth).values for ref in (model, "pivot"))
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.filterwarnings("ignore::elver.client.WeakModelWarning")
def test_the_taieri_is_modelled_as_from_a_pivot_by_pandas(shared, client):
    path = shared / "data/taieri/records.csv"
    rough = {**KEYWORDS, "keep_weak": True}
    flags = {"species": "spcode", "visit": "card", "only": "saltru,angdie", **rough}
    outcomes = workflows.train("t", path, no_catch="nospec", client=client, **flags)
    records = pd.read_csv(path)
    pivot = records.drop(columns=["spcode", "abund", "number"]).groupby("card").first()
    caught = pd.crosstab(records.card, records.spcode).clip(upper=1)
    for outcome, presences in zip(outcomes, (164, 679), strict=True):
        training = outcome.result.summary.training
        assert (training.sites, training.presences) == (1929, presences)
        table = pivot.join(caught[outcome.response])
        client.train("pivot", table, response=outcome.response, **rough)
        ours, theirs = (client.predict(ref, pivot).values for ref in (outcome.name, "pivot"))
        np.testing.assert_array_equal(ours, theirs)


def test_an_interrupted_run_fits_only_the_missing_species(client):
    fitted = set()

    def train(stop_at=None):
        def progress(stage, share):
            name, _, step = stage.partition(" (")
            if step and not step.endswith("Starting"):
                if name == stop_at:
                    raise KeyboardInterrupt
                fitted.add(name)

        flags = {**LONG, **KEYWORDS, "request_id": "night", "progress": progress}
        return workflows.train("fish", long(wide()), client=client, **flags)

    with pytest.raises(KeyboardInterrupt):
        train(stop_at="Kōaro")
    fitted.clear()
    assert [outcome.result.version for outcome in train()] == [1, 1, 1]
    assert fitted == set(SPECIES[1:])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--species taxon", "--visit COL. If these are only sightings, give --presence-only."),
        ("--visit card", "--visit needs --species"),
        (f"{FLAGS} --presence-only", "Leave one out"),
        (f"{FLAGS} --species-group method", "--species-group needs --presence-only"),
        ("--species taxa --visit card", "Did you mean 'taxon'"),
        (f"{FLAGS} --only Koaro", "Did you mean 'Kōaro'"),
        (f"{FLAGS} --predictors warmth,mm", "differs from another row of the same visit"),
        (f"{FLAGS} --predictors depth", "There is no column 'depth'"),
        (f"{FLAGS} --family poisson", "name that with --response"),
        ("--species taxon --visit mm", "belongs to no visit"),
    ],
)
def test_what_cannot_be_meant_is_refused_once(flags, message, elver, client, tmp_path):
    assert (
        elver.refusal("train fish", saved(long(wide(60)), tmp_path / "a.csv"), flags).count(message)
        == 1
    )
    assert not client.list()


def test_a_bad_cell_is_named_by_its_row_in_the_long_file(elver, tmp_path):
    records = long(wide()).reset_index(drop=True).astype({"shade": object})
    records.loc[records.card == 100, "shade"] = "0.3x"
    row = records.index[records.card == 100][0] + 1
    refusal = elver.refusal("train fish", saved(records, tmp_path / "a.csv"), FLAGS, QUICK)
    assert f"Column 'shade' of a.csv, row {row}:" in refusal
