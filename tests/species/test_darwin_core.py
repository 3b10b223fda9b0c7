"""Darwin Core's archives, and its ways to say that a species was not found."""

import shutil

import pandas as pd
import pytest

from elver.engine.errors import InvalidInput
from elver.gis.tables import read_table

from .records import frame_of, read

TERMS = "http://rs.tdwg.org/dwc/terms"
LAYOUT = {"species": "scientificName", "visit": "eventID"}
META = f"""<archive xmlns="http://rs.tdwg.org/dwc/text/">
<core rowType="{TERMS}/Event" fieldsTerminatedBy="\\t" fieldsEnclosedBy="" ignoreHeaderLines="1">
  <files><location>event.txt</location></files><id index="0"/>
  <field index="1" term="{TERMS}/parentEventID"/>
  <field index="2" term="{TERMS}/minimumElevationInMeters"/>
  <field index="3" term="{TERMS}/habitat" default="run"/>
</core>
<extension rowType="{TERMS}/Occurrence" encoding="ISO-8859-1">
  <files><location>eels.csv</location><location>more.csv</location></files><coreid index="1"/>
  <field index="0" term="{TERMS}/scientificName"/>
  <field term="{TERMS}/basisOfRecord" default="HumanObservation"/>
</extension></archive>"""
EVENTS = 'a\tb\tc\td\ntrip\t\t50\t\nsite\ttrip\t\t\ne1\tsite\t\t"pool\ne2\t\t7.5\t\ne3\ttrip\t9\t\n'


@pytest.fixture
def archive(tmp_path):
    folder = tmp_path / "survey"
    folder.mkdir()
    (folder / "meta.xml").write_text(META)
    (folder / "event.txt").write_text(EVENTS)
    (folder / "eels.csv").write_text('eel,e1\n"Müller, 1",e1\n', "latin-1")
    (folder / "more.csv").write_text("eel,e3\n")
    return folder


@pytest.mark.parametrize("form", ["folder", "meta.xml", "zip", "zipped folder"])
def test_every_sampling_event_is_a_visit(archive, tmp_path, form):
    data = archive / form if form == "meta.xml" else archive
    if "zip" in form:
        inside = (archive,) if form == "zip" else (tmp_path, archive.name)
        data = shutil.make_archive(tmp_path / "download", "zip", *inside)
    community = read(data, **LAYOUT)
    assert community.names == ["eel", "Müller, 1"]
    table = frame_of(community, "eel")
    assert list(table.y) == [1, 0, 1]
    assert list(table.minimumElevationInMeters) == [50, 7.5, 9]
    assert list(table.habitat) == ['"pool', "run", "run"]


def test_an_archive_of_occurrences_is_its_core(archive):
    start, end = META.index("<core"), META.index("<extension")
    meta = (META[:start] + META[end:]).replace("extension", "core").replace("coreid", "id")
    (archive / "meta.xml").write_text(meta)
    assert read_table(archive)["id"].to_pylist() == ["e1", "e1", "e3"]


@pytest.mark.parametrize(
    "name, text, problem",
    [
        ("more.csv", "eel,e9\n", "'e9', which the archive lacks"),
        ("more.csv", "eel,e3\neel\n", "not as meta.xml describes"),
        ("event.txt", EVENTS + "e3\t\t1\t\n", "repeated ids"),
        ("meta.xml", META.replace("more.csv", "../beside.csv"), "not in the archive"),
        ("meta.xml", META[:-9], "cannot be read"),
    ],
)
def test_a_broken_archive_is_refused(archive, name, text, problem):
    (archive.parent / "beside.csv").write_text("eel,e3\n")
    (archive / name).write_text(text)
    with pytest.raises(InvalidInput, match=problem):
        read_table(archive)


def eels(**columns):
    return pd.DataFrame({"eventID": [1, 2, 3], "scientificName": "eel", "t": [4, 5, 6], **columns})


@pytest.mark.parametrize("name", ["occurrenceStatus", "dwc:occurrenceStatus", "occurrence_status"])
@pytest.mark.parametrize(
    "statuses",
    [
        ("detected", "notDetected", "Detected"),
        ("PRESENT", "Not detected", None),
        ("rare", "http://rs.gbif.org/vocabulary/gbif/occurrence_status/absent", "present"),
        (True, False, True),
    ],
)
def test_a_status_says_whether_the_species_was_found(name, statuses):
    table = frame_of(read(eels(**{name: statuses}), **LAYOUT), "eel")
    assert list(table.y) == [1, 0, 1] and name not in table
    table = frame_of(read(eels(**{name: statuses}), amount=name, **LAYOUT), "eel")
    assert list(table.y) == [1, 0, 1]


def test_an_unknown_status_is_refused():
    with pytest.raises(InvalidInput, match="row 2: 'doubtful' does not say"):
        read(eels(occurrenceStatus=["present", "doubtful", "absent"]), **LAYOUT)


@pytest.mark.parametrize(
    "columns, expected",
    [
        ({"individualCount": [3, 0, None]}, [1, 0, 1]),
        ({"count": [0, 0, 2], "present": ["yes", "no", "yes"]}, [1, 0, 1]),
        ({"individualCount": [0, 0, 1], "occurrenceStatus": ["present", "", "absent"]}, [1, 0, 0]),
    ],
)
def test_a_count_of_zero_is_an_absence_unless_something_says_otherwise(columns, expected):
    table = frame_of(read(eels(**columns), **LAYOUT), "eel")
    assert list(table.y) == expected and not set(columns) & set(table)
