"""One table as spreadsheets, R and GIS programs save it: the same answers, or a named cause."""

import csv
import gzip
import io
import re

import numpy as np
import openpyxl
import pytest

from .running import PREDICTORS, QUICK, Elver, column, surveys

TRAIN = f"--response present {QUICK}"


def clean():
    table = surveys().select(["present", *PREDICTORS]).slice(0, 200)
    rows = [["" if v is None else str(v) for v in row.values()] for row in table.to_pylist()]
    return [table.column_names, *rows]


def text(rows, delimiter=",", **dialect):
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return file.getvalue()


def replaced(rows, old, new):
    return [rows[0], *([re.sub(old, new, cell) for cell in row] for row in rows[1:])]


def responses(rows, absent, present):
    return [rows[0], *([present if row[0] == "1" else absent, *row[1:]] for row in rows[1:])]


def with_cell(rows, row, name, value):
    rows[row][rows[0].index(name)] = value
    return rows


def with_column(rows, name, spell):
    at = rows[0].index(name)
    return [rows[0], *([*row[:at], spell(float(row[at])), *row[at + 1 :]] for row in rows[1:])]


def workbook(rows, numbers=True, above=(), sheets=("Surveys",)):
    book = openpyxl.Workbook()
    for sheet in map(book.create_sheet, sheets):
        for row in [*above, *rows]:
            sheet.append([float(c) if numbers and c[:1].isdigit() else c or None for c in row])
    book.active.append(["Read me: a sheet of notes"])
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def r_table(rows, corner):
    quoted = [[f'"{c}"' if c[:1].isalpha() else c or "NA" for c in row] for row in rows]
    numbered = [[f'"{3 * i + i % 2}"', *row] for i, row in enumerate(quoted[1:], 1)]
    return "".join(",".join(row) + "\n" for row in [corner + quoted[0], *numbered])


def thousands_points(rows):
    metres = with_column(rows, "distance_to_sea", lambda km: f"{km * 1000:_.0f}")
    return text(replaced(replaced(metres, r"\.", ","), "_", "."), ";")


SAME = {
    "semicolons.csv": lambda r: text(r, ";"),
    "decimal commas.csv": lambda r: text(replaced(r, r"\.", ","), ";"),
    "quoted decimal commas.csv": lambda r: text(replaced(r, r"\.", ",")),
    "tabs.txt": lambda r: text(r, "\t"),
    "byte order mark.csv": lambda r: text(r).encode("utf-8-sig"),
    "windows-1252.csv": lambda r: text(replaced(r, "mud", "müd–é")).encode("cp1252"),  # noqa: RUF001
    "utf-16.txt": lambda r: text(r, "\t", lineterminator="\r\n").encode("utf-16"),
    "macrons.csv": lambda r: text(replaced(r, "mud", "mūd")),
    "old mac line ends.csv": lambda r: text(r, lineterminator="\r"),
    "mixed line ends.csv": lambda r: text(r[:9], lineterminator="\r\n") + text(r[9:]),
    "title.csv": lambda r: "Eel surveys, 2024\n\n" + text(r),
    "padded title.csv": lambda r: "Eel surveys;;;;;\n;;;;;\n" + text(r, ";"),
    "export notes.csv": lambda r: "Source,NIWA\nExported,2024\n" + text(r),
    "separator line.csv": lambda r: "sep=;\n" + text(r, ";"),
    "empty rows.csv": lambda r: text(r[:5]) + "\n,,,,,\n  \n" + text(r[5:]) + ",,,,,\n\n",
    "trailing columns.csv": lambda r: text([*row, "", ""] for row in r),
    "trailing separators.csv": lambda r: text([r[0], *([*row, ""] for row in r[1:])]),
    "write.csv.csv": lambda r: r_table(r, ['""']),
    "write.table.csv": lambda r: r_table(r, []),
    "all quoted.csv": lambda r: text(r, quoting=csv.QUOTE_ALL),
    "spaced.csv": lambda r: text(r).replace(",", ", "),
    "header case.CSV": lambda r: text([[f" {name.upper()} " for name in r[0]], *r[1:]]),
    "true false.csv": lambda r: text(responses(r, "FALSE", "TRUE")),
    "yes no.csv": lambda r: text(responses(r, "no", "Yes")),
    "present absent.csv": lambda r: text(responses(r, "absent", "present")),
    "exponents.csv": lambda r: text(with_column(r, "slope", "{:E}".format)),
    "glob [1]*.csv": text,
    "packed.csv.gz": lambda r: gzip.compress(text(r).encode()),
    "workbook.xlsx": workbook,
    "numbers as text.xlsx": lambda r: workbook(r, numbers=False),
    "title.xlsx": lambda r: workbook(r, above=[["Eel surveys"], [""]]),
}

REFUSED = {
    "short row.csv": (lambda r: text([*r[:150], r[150][:3], *r[151:]]), "Line 151 .* 3 cells"),
    "long row.csv": (lambda r: text([*r[:9], [*r[9], "7"], *r[10:]]), "Line 10 .* 7 cells"),
    "cut off.csv": (lambda r: text(r)[:-15], "Line 201 "),
    "open quote.csv": (lambda r: text(r).replace(",mud", ',"mud', 1), "quote that is not closed"),
    "repeated header.csv": (lambda r: text(with_cell(r, 0, "slope", "forest")), "2 .* 'forest'"),
    "thousands or decimals.csv": (
        lambda r: text(with_column(r, "distance_to_sea", lambda km: f"{km * 1000:,.0f}")),
        "distance_to_sea.*decimals or thousands",
    ),
    "thousands points.csv": (thousands_points, "distance_to_sea.*decimals or thousands"),
    "one decimal comma.csv": (lambda r: text(with_cell(r, 90, "slope", "2,5")), "slope.*'2,5'"),
    "late word.csv": (lambda r: text(with_cell(r, 199, "slope", "steep")), "steep"),
    "word among decimal commas.csv": (
        lambda r: text(with_cell(replaced(r, r"\.", ","), 7, "slope", "steep"), ";"),
        "steep",
    ),
    "units row.csv": (lambda r: text([r[0], ["", "degC", "km", "deg", "", ""], *r[1:]]), "degC"),
    "error cell.xlsx": (lambda r: workbook(with_cell(r, 5, "slope", "#DIV/0!")), "#DIV/0!"),
    "header only.csv": (lambda r: text(r[:1]), "no rows"),
    "empty.csv": (lambda r: "", "empty"),
    "workbook.csv": (workbook, "Save it as CSV UTF-8"),
    "text.xlsx": (text, "cannot be read"),
    "text.parquet": (text, "cannot be read"),
    "text.gpkg": (text, "cannot be read"),
    "two sheets.xlsx": (
        lambda r: workbook(r, sheets=("2023", "2024")),
        "2023, 2024. Choose one with --layer",
    ),
    "unknown.rds": (text, "Use one of .csv"),
}


def save(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    elver, data = Elver(folder), save(folder / "clean.csv", text(clean()))
    elver("train clean", data, TRAIN)
    return elver, data, elver.predictions("clean", data, folder / "scored.csv")


@pytest.mark.parametrize("name", SAME)
def test_form_gives_the_same_model_and_predictions(reference, tmp_path, name):
    elver, clean_data, expected = reference
    data = save(tmp_path / name, SAME[name](clean()))
    summary = elver.json("train form", data, TRAIN)
    assert [predictor.strip().lower() for predictor in summary["predictors"]] == PREDICTORS
    np.testing.assert_array_equal(elver.predictions("form", data, tmp_path / "a.csv"), expected)
    if name not in ("windows-1252.csv", "macrons.csv"):
        for ref, table in (("clean", data), ("form", clean_data)):
            predictions = elver.predictions(ref, table, tmp_path / "b.parquet")
            np.testing.assert_array_equal(predictions, expected)


@pytest.mark.parametrize("name", REFUSED)
def test_doubtful_form_is_refused_with_its_cause(reference, tmp_path, name):
    elver, _, _ = reference
    make, cause = REFUSED[name]
    data = save(tmp_path / name, make(clean()))
    assert re.search(cause, elver.refusal("train refused", data, TRAIN))
    assert re.search(cause, elver.refusal("score clean", data, "-o", tmp_path / "out.gpkg"))
    assert list(tmp_path.iterdir()) == [data]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_accents_survive_in_names_and_cells(elver, tmp_path, encoding):
    name, label = ("pente_été", "Müller’s") if encoding == "cp1252" else ("Ōtākou", "Whangārei")  # noqa: RUF001
    rows = with_cell(with_cell(clean(), 0, "slope", name), 150, "substrate", label)
    data = save(tmp_path / "surveys.csv", text(rows).encode(encoding))
    assert name in elver.json("train fish", data, TRAIN)["predictors"]
    elver("score fish", data, "-o", tmp_path / "out.csv")
    assert column(tmp_path / "out.csv", "substrate")[149] == label


def test_a_doubtful_column_matters_only_where_it_is_used(reference, tmp_path):
    elver, _, expected = reference
    rows = [[*row, "1,250" if index else "cost"] for index, row in enumerate(clean())]
    data = save(tmp_path / "costs.csv", text(rows))
    elver("train costs", data, TRAIN, "--exclude cost")
    np.testing.assert_array_equal(elver.predictions("costs", data, tmp_path / "out.csv"), expected)
    assert set(column(tmp_path / "out.csv", "cost")) == {"1,250"}


def test_a_sheet_is_chosen_by_name(reference, tmp_path):
    elver, _, expected = reference
    data = save(tmp_path / "book.xlsx", workbook(clean(), sheets=("Notes", "Fish")))
    predictions = elver.predictions("clean", data, tmp_path / "out.csv", "--layer fish")
    np.testing.assert_array_equal(predictions, expected)
