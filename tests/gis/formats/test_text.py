"""Text files and workbooks, as GBIF, R and spreadsheets write them."""

import csv
import tempfile

import duckdb
import pyarrow as pa
import pyogrio
import pytest
import xlwt
from hypothesis import example, given
from hypothesis import strategies as st

from elver.client import to_columns
from elver.engine.data.columns import as_numbers, holds_words
from elver.engine.errors import InvalidInput
from elver.gis.cells import describe, typed
from elver.gis.formats import standard_text
from elver.gis.guesses import stating
from elver.gis.source import Target
from elver.gis.tables import open_table, read_table, write_table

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


@pytest.mark.parametrize(
    "cells, expected",
    [
        (["1,154.6", "12.5", "2,000", "1,234,567"], [1154.6, 12.5, 2000, 1234567]),
        (["1.154,6", "12,5", "2.000", "1.234.567"], [1154.6, 12.5, 2000, 1234567]),
        (["1 154,6", "1,234", "2\u00a0000", "\u22121\u202f000,5"], [1154.6, 1.234, 2000, -1000.5]),
        (["1'154.6", "NA", "1 000.5"], [1154.6, None, 1000.5]),
        (["12,34,567.5", "7"], [1234567.5, 7]),
        (["1 154", "7"], [1154, 7]),
        (["\u22126.0", "3.5", "1e\u22122", " \u20132"], [-6, 3.5, 0.01, -2]),
        (["\u22126,5", "3"], [-6.5, 3]),
        (["1,154.6", "2,000", "dry, cold"], ["1154.6", "2000", "dry, cold"]),
        (["5\u201310", "\u2013", "1 000"], ["5\u201310", "\u2013", "1 000"]),
    ],
)
def test_numbers_that_can_be_read_only_one_way_are_read(tmp_path, cells, expected):
    text = "n\tx\n" + "".join(f"1\t{cell}\n" for cell in cells)
    path = text_file(tmp_path, text, "a.tsv")
    assert columns(path)["x"] == expected
    with convert(path, tmp_path / "b.csv").open(encoding="utf-8") as written:
        assert [row["x"] for row in csv.DictReader(written)] == cells


@pytest.mark.parametrize(
    "rows, expected",
    [
        ("1,154.6;2,000\n3.5;7", [2000, 7]),
        ("1.154,6;2.000\n3,5;7", [2000, 7]),
        ("1.234.567;2.000\n3;7", ["2.000", "7"]),
        ("3;1,154.6\n3;2,5", ["1,154.6", "2,5"]),
    ],
)
def test_one_column_settles_another_or_leaves_it_in_doubt(tmp_path, rows, expected):
    assert columns(text_file(tmp_path, f"a;b\n{rows}\n"))["b"] == expected


def test_measurements_with_units_are_no_classes_but_a_few_sizes_are():
    cells = {"depth": [f"{n / 4} m" for n in range(30)], "mesh": ["5 mm", "10 mm"] * 15}
    assert [holds_words(column) for column in to_columns(cells).values()] == [False, True]


def test_a_minus_sign_is_read_from_any_table_of_text():
    column = to_columns({"t": ["\u22126.5", "\u22127", "2"]})["t"]
    assert not holds_words(column) and as_numbers(column, "t").tolist() == [-6.5, -7, 2]


@pytest.mark.parametrize(
    "text, expected",
    [
        ("temp\n11\n12\n13\n", [11, 12, 13]),
        ("\r\ntemp\r\n11\r\n\r\n13\r\n\r\n", [11, 13]),
        ('temp\n11\n""\nNA\n13', [11, None, None, 13]),
        ("temp\n11,5\n12\n13,5\n", [11.5, 12, 13.5]),
        ('"temp"\nwarm\n"cold, wet"\n', ["warm", "cold, wet"]),
        ("temp\nvery warm\ncold\n", ["very warm", "cold"]),
    ],
)
def test_a_file_of_one_column_has_only_its_own_rows(tmp_path, text, expected):
    assert columns(text_file(tmp_path, text)) == {"temp": expected}


@pytest.mark.parametrize(
    "given",
    [
        "2020/fish.csv=cp1250,2021/fish.csv=cp1252",
        "../{0.name}/2020/fish.csv=cp1250,fish.csv=cp1252",
        "{0}/2021/fish.csv=cp1252,cp1250",
    ],
)
def test_files_of_one_name_are_told_apart_by_their_folders(tmp_path, monkeypatch, given):
    monkeypatch.chdir(tmp_path)
    for year, river, encoding in (("2020", "Łyna", "cp1250"), ("2021", "Ñuble", "cp1252")):
        (tmp_path / year).mkdir()
        path = text_file(tmp_path / year, f"n,river\n1,{river}\n", "fish.csv", encoding)
        with stating({"encoding": given.format(tmp_path)}):
            assert columns(path)["river"] == [river]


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
                None
                if cell in (None, "NA", "NaN")
                else float(cell.replace(",", ".").replace(" ", ""))
                for cell in cells.to_pylist()
            ]


@given(
    rows=st.lists(
        st.tuples(st.none() | st.text(',"\n\r# aé', min_size=1), st.none() | st.floats()),
        min_size=1,
    )
)
def test_rows_are_written_as_duckdb_writes_them(tmp_path_factory, rows):
    kinds = {"note": pa.string(), "depth": pa.float64()}
    table = pa.table(dict(zip(kinds, zip(*rows, strict=True), strict=True)), pa.schema(kinds))
    ours, theirs = (tmp_path_factory.getbasetemp() / name for name in ("ours.csv", "theirs.csv"))
    write_table(Target(ours), table.to_batches(3))
    duckdb.from_arrow(table).write_csv(str(theirs))
    assert ours.read_bytes() == theirs.read_bytes()


_CELLS = ["1", "a", "", " ", "é", '"a"', '""', '"a,b"', '"a""b"', '"a\nb"', '"a\r\nb"', '"a\rb"']
_CELLS += ['a"b', '"a"b', ' "a"', '"a" ', '"a', " a", "#", "1,2", "\\", '"a\\"b"', "\t"]


@given(
    rows=st.lists(st.lists(st.sampled_from(_CELLS), min_size=2, max_size=2), max_size=3),
    end=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    is_ended=st.booleans(),
)
def test_a_file_parsed_as_saved_is_read_as_its_copy_is(tmp_path_factory, rows, end, is_ended):
    def read(encoding):
        try:
            with stating({"separator": "comma", "header_line": 1}):
                return columns(text_file(tmp_path_factory.getbasetemp(), text, encoding=encoding))
        except InvalidInput as error:
            return str(error)

    text = end.join(map(",".join, [["x", "y"], ["1", "2"], *rows])) + end * is_ended
    assert read("utf-8") == read("utf-16")


def test_a_fault_far_into_a_file_is_named_by_its_line(tmp_path, monkeypatch):
    monkeypatch.setattr(standard_text, "_BLOCK_BYTES", 64)
    text, names = places(",", line30='"Mill, Creek"')
    assert columns(text_file(tmp_path, text))["place"] == [name.strip('"') for name in names]
    assert len(columns(text_file(tmp_path, text + ",,\n"))["place"]) == len(names)
    with pytest.raises(InvalidInput, match="Line 30 "):
        read_table(text_file(tmp_path, places(",", line30='"Mill" Creek')[0]))
