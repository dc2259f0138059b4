"""Each format gives the table of a clean CSV, or is refused with its cause."""

import datetime
import gzip
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from numpy.testing import assert_array_equal

from ratiokit import RatioWarning, read_table

ROWS = pd.DataFrame(
    {
        "city": ["Zürich", "Lima", None],
        "income": [1234.5, -0.25, np.nan],
        "visits": [1, 2, 3],
        "joined": pd.to_datetime(["2024-01-13 10:30", None, "2024-02-01 00:00"]),
    }
)
WRITERS = {
    "t.csv": lambda path: ROWS.to_csv(path, index=False),
    "t.csv.gz": lambda path: ROWS.to_csv(path, index=False, sep=";", decimal=","),
    "T.TSV.GZ": lambda path: ROWS.to_csv(path, index=False, sep="\t", compression="gzip"),
    "t.xlsx": lambda path: ROWS.to_excel(path, index=False, startrow=2, startcol=1),
    "t.parquet": ROWS.set_axis([7, 2, 5]).to_parquet,
    "t.jsonl": lambda path: ROWS.to_json(path, orient="records", lines=True, date_format="iso", date_unit="s"),
    "t.ndjson.gz": lambda path: ROWS.to_json(path, orient="records", lines=True, date_format="iso", date_unit="s"),
    "t.xpt": lambda path: pyreadstat.write_xport(ROWS, path),
    "t.sav": lambda path: pyreadstat.write_sav(ROWS, path),
    "t.dta": lambda path: ROWS.to_stata(path, write_index=False, version=118),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save("t.xlsx")
    return "t.xlsx"


def cells(column):
    return [None if pd.isna(each) else each for each in column]


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_table(name):
    WRITERS[name](name)
    found = read_table(name)
    assert {name: cells(found[name]) for name in found} == {name: cells(ROWS[name]) for name in ROWS}
    assert found.city.dtype == "category"


@pytest.mark.parametrize("name", [name for name in WRITERS if name != "t.csv"])
@pytest.mark.parametrize("kept", [0.05, 0.7])
def test_a_file_that_was_cut_short_is_called_damaged(name, kept):
    WRITERS[name](name)
    content = Path(name).read_bytes()
    Path(name).write_bytes(content[: int(kept * len(content))])
    with pytest.raises(ValueError, match=f"{name} cannot be read: it is damaged"):
        read_table(name)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.json", b'[{"a": 1, "b": 2}]', "unknown format"),
        ("t.json.gz", gzip.compress(b"{}", mtime=0), "unknown format"),
        ("t.bin", bytes(range(256)), "its format is unknown"),
        ("t.csv", gzip.compress(b"a,b\n1,2\n", mtime=0), "not text, but compressed with gzip"),
        ("t.csv", b"PK\x03\x04", "not text, but a ZIP archive or a workbook"),
        ("t.xlsx", b"a,b\n1,2\n", "is no workbook"),
    ],
)
def test_an_unknown_or_misnamed_format_is_named(name, content, message):
    Path(name).write_bytes(content)
    with pytest.raises(ValueError, match=message):
        read_table(name)


def test_a_workbook_s_sheet_is_chosen_aloud_or_by_name():
    path = workbook(Notes=[["x"], [1]], Data=[["Spring survey"], [], ["x", "y"], [2, 3], [4, 5]])
    with pytest.warns(RatioWarning, match="the sheet 'Notes' is read.*'Data'"):
        assert read_table(path).x.tolist() == [1]
    assert read_table(path, sheet="data").to_dict("list") == {"x": [2, 4], "y": [3, 5]}
    with pytest.raises(ValueError, match=r"no sheet 'Dat'.*'Notes', 'Data'"):
        read_table(path, sheet="Dat")


def test_a_cover_sheet_is_passed_over():
    path = workbook(Cover=[["Spring survey"]] * 20, Data=[["x", "y"], *[[1, 2]] * 20])
    with pytest.warns(RatioWarning, match="the sheet 'Data' is read"):
        assert read_table(path).shape == (20, 2)


def test_a_workbook_s_cells_keep_their_meaning():
    rows = [["zip", "paid", "wait", "share", "note"], ["01234", True, datetime.timedelta(hours=36), 1e-7, 'a,"b"\nc']]
    path = workbook(Data=[["Title\nof two lines"], *rows, ["20095", False, None, "#DIV/0!", "d"]])
    found = read_table(path, skip=1)
    assert [cells(found[name]) for name in found] == [
        ["01234", "20095"],
        [True, False],
        [1.5, None],
        [1e-7, None],
        ['a,"b" c', "d"],
    ]


def test_commas_typed_in_a_workbook_do_not_change_its_stored_numbers():
    path = workbook(Data=[["stored", "typed"], [1.234, "1,5"], [2.345, "2,5"]])
    assert read_table(path, exclude="typed").stored.tolist() == [1.234, 2.345]
    with pytest.raises(ValueError, match=r"'typed'.*decimal="):
        read_table(path)
    assert read_table(path, decimal=",").to_dict("list") == {"stored": [1.234, 2.345], "typed": [1.5, 2.5]}


@pytest.mark.parametrize(("write", "name"), [(pyreadstat.write_sav, "t.sav"), (pyreadstat.write_dta, "t.dta")])
def test_labels_make_categories_of_answers_but_not_of_scales_or_amounts(write, name):
    codes = pd.DataFrame({"sex": [1, 2, 2, 9, 1], "trust": [0, 3, 5, 7, 10], "age": [31, 45, 999, 52, 28]})
    labels = {"sex": {1: "f", 2: "m", 9: "Refused"}, "trust": {0: "None", 10: "Full"}, "age": {999: "Refused"}}
    write(codes, name, variable_value_labels=labels)
    found = read_table(name)
    assert (cells(found.sex), cells(found.age)) == (["f", "m", "m", "Refused", "f"], [31, 45, None, 52, 28])
    found = read_table(name, na="refused")
    assert cells(found.sex) == ["f", "m", "m", None, "f"]
    assert cells(found.age) == [31, 45, None, 52, 28]
    assert cells(found.trust) == [0, 3, 5, 7, 10]
    found = read_table(name, na=[9, 999], categories="trust")
    assert (cells(found.sex)[3], cells(found.trust)) == (None, ["None", "3", "5", "7", "Full"])


def test_declared_missing_codes_are_gaps():
    codes = pd.DataFrame({"age": [31.0, 98, 99, 45], "sex": [1.0, 2, 9, 1]})
    missing = {"age": [{"lo": 98, "hi": 99}], "sex": [9]}
    pyreadstat.write_sav(
        codes, "t.sav", missing_ranges=missing, variable_value_labels={"sex": {1: "f", 2: "m", 9: "?"}}
    )
    found = read_table("t.sav")
    assert (cells(found.age), cells(found.sex)) == ([31, None, None, 45], ["f", "m", None, "f"])
    codes = pd.DataFrame({"age": [31.0, "a", 45.0]})
    pyreadstat.write_dta(codes, "t.dta", missing_user_values={"age": ["a"]}, variable_value_labels={"age": {"a": "No"}})
    assert cells(read_table("t.dta").age) == [31, None, 45]


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_long_whole_numbers_stay_apart(name):
    long, longer = [2**60, 2**60 + 1], [10**30, 10**30 + 1]
    table = pa.table({"long": long, "gappy": [long[1], None], "longer": list(map(Decimal, longer))})
    if name == "t.csv":
        Path(name).write_text(f"long,gappy,longer\n{long[0]},{long[1]},{longer[0]}\n{long[1]},,{longer[1]}\n")
    else:
        pq.write_table(table, name)
    found = read_table(name)
    assert found.dtypes.astype(str).tolist() == ["int64", "Int64", "category"]
    assert [cells(found[name]) for name in found] == [long, [long[1], None], list(map(str, longer))]
    assert cells(read_table(name, categories="long").long) == list(map(str, long))


def test_parquet_keeps_names_and_durations_and_takes_gaps():
    waits = pd.to_timedelta([1, 36], unit="h")
    columns = {"X": [1.5, -99], "x": ["a", "Refused"], "s": waits.astype("m8[s]"), "ns": waits.astype("m8[ns]")}
    pd.DataFrame(columns).to_parquet("t.parquet")
    found = read_table("t.parquet", na=[-99, "refused"])
    assert (cells(found.X), cells(found.x)) == ([1.5, None], ["a", None])
    assert_array_equal(found.s, waits)
    assert_array_equal(found.ns, waits)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("t.csv", {"sheet": "Data"}, "sheet= is for a workbook"),
        ("t.parquet", {"header_rows": 2}, "header_rows= is for a text file"),
        ("t.csv", {"header_rows": 0}, "header_rows must be"),
        ("t.csv", {"decimal": ";"}, "decimal must be"),
        ("t.csv", {"date_format": "%Q"}, "'%Q' is no format"),
        ("t.csv", {"exclude": "incme"}, "Did you mean 'income'"),
        ("t.csv", {"categories": "visit"}, "Did you mean 'visits'"),
    ],
)
def test_an_option_that_cannot_be_honoured_is_refused(name, options, message):
    WRITERS[name](name)
    with pytest.raises(ValueError, match=message):
        read_table(name, **options)


@pytest.mark.filterwarnings("error")
def test_no_copy_is_left_behind(monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(Path.cwd()))
    WRITERS["t.csv"]("t.csv")
    read_table("t.csv")
    assert [path.name for path in Path().iterdir()] == ["t.csv"]


def test_no_format_s_library_is_loaded_before_it_is_needed():
    code = (
        "import sys, ratiokit; print({'duckdb', 'pyarrow.parquet', 'pyreadstat', 'python_calamine'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
