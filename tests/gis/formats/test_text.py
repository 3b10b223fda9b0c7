"""Text files and workbooks, as GBIF, R and spreadsheets write them."""

import csv
import tempfile

import pyarrow as pa
import pyogrio
import pytest
import xlwt
from hypothesis import example, given
from hypothesis import strategies as st

from elver.engine.errors import InvalidInput
from elver.gis.cells import describe, typed
from elver.gis.guesses import stating
from elver.gis.tables import open_table, read_table

from ..test_tables import convert


def text_file(folder, text, name="a.csv", encoding="utf-8"):
    (folder / name).write_bytes(text.encode(encoding))
    return folder / name


def columns(path):
    return read_table(path).to_pydict()


def notices(path):
    with open_table(path) as source:
        return " ".join(source.notices)


def places(separator, **odd):
    names = [odd.get(f"line{line}", "Mill Creek") for line in range(2, 32)]
    rows = [["id", "place", "depth"], *([str(n), name, "1.5"] for n, name in enumerate(names))]
    return "".join(separator.join(row) + "\n" for row in rows), names


@pytest.mark.parametrize(
    "odd",
    [
        {"line12": '"Long Pool, below the weir', "line22": 'culvert, 24"'},
        {"line12": '"Long Pool" below the weir'},
        {"line2": '"Long Pool'},
    ],
)
def test_a_tab_file_that_does_not_quote_keeps_every_row(tmp_path, odd):
    text, names = places("\t", **odd)
    path = text_file(tmp_path, text, "a.tsv")
    assert columns(path)["place"] == names
    assert "does not quote" in notices(path)


def test_stray_quotes_in_a_csv_never_swallow_rows(tmp_path):
    text, _ = places(",", line12='"Long Pool', line22='culvert 24"')
    with pytest.raises(InvalidInput, match=r"Line 12 .* closed only on line 22"):
        read_table(text_file(tmp_path, text))


@pytest.mark.parametrize("separator", ",;\t")
@given(notes=st.lists(st.text('ab"\\ ,\n', max_size=6).map("x{}x".format), min_size=2, max_size=8))
def test_properly_quoted_cells_come_back_exactly(tmp_path_factory, separator, notes):
    notes = [note.replace("\n", "\nx") for note in notes]
    path = tmp_path_factory.mktemp("quoted") / "a.txt"
    with path.open("w", newline="") as file:
        rows = [list("abcdefg"), *([1, 2, 3, note, 4, 5, 6] for note in notes)]
        csv.writer(file, delimiter=separator).writerows(rows)
    assert columns(path)["d"] == notes


def test_a_bad_row_is_named_by_its_own_line(tmp_path):
    text = 'Eels\n\na,b,c\n1,"two\nlines",3\n\n1,2,3\n1,2\n1,2,3\n'
    with pytest.raises(InvalidInput, match=r"^Line 8 of .* 2 cells, .* line 3 has 3"):
        read_table(text_file(tmp_path, text))


@pytest.mark.parametrize(
    "text",
    [
        '"depth" "note"\n"1" 1.5 "a 24\\" pipe, C:\\x"\n"2" NA "b"\n',
        '"depth"\t"note"\n"1"\t1.5\t"a 24\\" pipe, C:\\x"\n"2"\tNA\t"b"\n',
        '"depth","note"\n"1",1.5,"a 24\\" pipe, C:\\x"\n"2",NA,"b"\n',
    ],
)
def test_write_table_is_read_as_read_table_reads_it(tmp_path, text):
    expected = {"column1": [1, 2], "depth": [1.5, None], "note": ['a 24" pipe, C:\\x', "b"]}
    assert columns(text_file(tmp_path, text, "a.txt")) == expected


def test_unquoted_and_aligned_spaces_part_cells(tmp_path):
    path = text_file(tmp_path, "  depth  n\n1   1.5 10\n2  12.5  2\n", "a.txt")
    assert columns(path) == {"column1": [1, 2], "depth": [1.5, 12.5], "n": [10, 2]}


@pytest.mark.parametrize(
    "text, expected",
    [
        ('"a";"b"\n0,5;1,100\n1e-04;2\n', {"a": [0.5, 0.0001], "b": [1.1, 2]}),
        ('"a";"b"\n1;1,100\n1e+05;2\n', {"a": [1, 100_000], "b": [1.1, 2]}),
    ],
)
def test_write_csv2_is_read_as_read_csv2_reads_it(tmp_path, text, expected):
    assert columns(text_file(tmp_path, text)) == expected


@pytest.mark.parametrize(
    "title", ["Eel survey,2024,", "Eel survey,2024,NIWA", "Habitat,,Catch", "Eels,2024,\nBy,7,"]
)
def test_a_title_is_not_the_header(tmp_path, title):
    path = text_file(tmp_path, f"{title}\ntemp,slope,pa\n" + "11.5,2,0\n" * 5)
    assert list(columns(path)) == ["temp", "slope", "pa"]
    assert "header_line=" in notices(path)


def test_years_may_name_columns(tmp_path):
    path = text_file(tmp_path, "species,2019,2020\neel,-,-\ntrout,1,2\nsmelt,3,4\n")
    assert list(columns(path)) == ["species", "2019", "2020"]


def test_each_guess_can_be_overruled_for_one_file(tmp_path):
    path = text_file(tmp_path, "by,whom,when\na,b,c\n1,2,3\n")
    other = text_file(tmp_path, "a;b,c\n1;2,3\n", "b.csv")
    with stating({"header_line": "a.csv=2", "separator": "b.csv=semicolon"}):
        assert (list(columns(path)), list(columns(other))) == (["a", "b", "c"], ["a", "b,c"])
        assert not notices(path)


def test_a_code_page_is_announced_until_it_is_stated(tmp_path):
    path = text_file(tmp_path, "n,river\n1,Łyna\n", encoding="cp1250")
    assert "encoding=" in notices(path)
    with stating({"encoding": "windows-1250"}):
        assert columns(path)["river"] == ["Łyna"] and not notices(path)
        assert columns(text_file(tmp_path, "n,river\n1,Ōtaki\n", "b.csv"))["river"] == ["Ōtaki"]
    with stating({"encoding": "polish"}), pytest.raises(InvalidInput, match="not an encoding"):
        read_table(path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-8"])
def test_a_byte_order_mark_is_given_back(tmp_path, encoding):
    text = ",river\n1,Ōtaki\n"
    output = convert(text_file(tmp_path, text, encoding=encoding), tmp_path / "b.csv")
    assert output.read_bytes() == text.encode("utf-8" if encoding == "utf-8" else "utf-8-sig")


def test_a_very_long_cell_is_read(tmp_path):
    line = "LINESTRING (" + "1750000.5 5800000.5, " * 120_000 + "0 0)"
    path = text_file(tmp_path, f'n;shape\n1;"{line}"\n2;x\n')
    assert columns(path)["shape"] == [line, "x"]


def test_the_temporary_folder_is_not_taken_for_a_partition(tmp_path, monkeypatch):
    (tmp_path / "c0=7").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "c0=7"))
    assert columns(text_file(tmp_path, "a;b\n1;2\n")) == {"a": [1], "b": [2]}


def test_too_many_columns_are_refused_from_the_header(tmp_path):
    header = ",".join(f"cell{n}" for n in range(8_000))
    with pytest.raises(InvalidInput, match="8,000 columns; the limit is 5,000"):
        read_table(text_file(tmp_path, header + "\n" + ("1.5," * 7_999 + "1\n") * 50))


SHEET = {"site": ["007", "Ōtaki"], "depth": [0.1 + 0.2, None], "count": [3, 15000500004793]}


def test_an_xls_workbook_is_read(tmp_path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Surveys")
    sheet.write(0, 0, "Eel surveys")
    for column, (name, values) in enumerate(SHEET.items()):
        for row, value in enumerate([name, *values], 2):
            sheet.write(row, column, value)
    book.save(tmp_path / "a.xls")
    assert columns(tmp_path / "a.xls") == SHEET


def test_an_ods_workbook_is_read(tmp_path):
    sheet = SHEET | {"depth": [0.25, None]}
    pyogrio.write_arrow(pa.table(sheet), tmp_path / "a.ods", driver="ODS")
    assert columns(tmp_path / "a.ods") == sheet


CELLS = ["1", "-2", "1e3", "1.234", "1.5", "1,234", "1,5", "1 234", " 7", "NA", "007", "x", None]


@given(
    rows=st.lists(st.tuples(*[st.sampled_from(CELLS)] * 2), min_size=1, max_size=6),
    decimal_comma=st.booleans(),
)
@example(rows=[("1 234", "1,234"), ("1.234", "1")], decimal_comma=True)
@example(rows=[("1.5", "1"), ("NaN", " 2")], decimal_comma=False)
@example(rows=[("1", "1"), ("1\n2", "1\xff2")], decimal_comma=False)
def test_a_column_is_read_alike_whatever_batch_a_cell_comes_in(rows, decimal_comma):
    whole = pa.record_batch(list(zip(*rows, strict=True)), pa.schema(dict.fromkeys("ab", "string")))
    each_row = [whole.slice(row, 1) for row in range(len(rows))]
    schema, *counts = describe(["a", "b"], each_row, decimal_comma)
    expected, *expected_counts = describe(["a", "b"], [whole], decimal_comma)
    assert schema.equals(expected, check_metadata=True) and counts == expected_counts
    read = typed(pa.RecordBatch.from_arrays(whole.columns, schema=schema))
    for cells, values in zip(whole.columns, read.columns, strict=True):
        if values.type != pa.string():
            assert values.to_pylist() == [
                None if cell in (None, "NA", "NaN") else float(cell.replace(",", "."))
                for cell in cells.to_pylist()
            ]
