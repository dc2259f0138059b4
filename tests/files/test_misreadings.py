"""What other programs write in ways that are easily misread."""

import datetime
import gzip
import io
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

from ratiokit import InputError, Margins, RatioWarning, importance_weights, read_table
from ratiokit._cli.main import main


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(*lines, **options):
    Path("t.csv").write_text("\n".join(lines) + "\n")
    return read_table("t.csv", **options)


def sheet_of(rows):
    sheet = openpyxl.Workbook().active
    for row in rows:
        sheet.append(row)
    return sheet


def test_whole_numbers_with_a_label_among_them_stay_numbers():
    ages = pd.DataFrame({"age": np.arange(18, 90, dtype="int8")})
    ages.to_stata("t.dta", write_index=False, value_labels={"age": {89: "89 or older"}})
    with pytest.warns(RatioWarning, match="89 has the label '89 or older'"):
        assert read_table("t.dta").age.tolist() == ages.age.tolist()


def test_labels_keep_the_order_of_their_codes():
    labels = {1: "low", 2: "middle", 3: "high"}
    pyreadstat.write_sav(pd.DataFrame({"pay": [3, 1, 2]}), "t.sav", variable_value_labels={"pay": labels})
    assert read_table("t.sav").pay.cat.categories.tolist() == ["low", "middle", "high"]


def test_a_duration_keeps_its_days():
    pyreadstat.write_sav(pd.DataFrame({"stay": [2.5 * 86_400, 21_600]}), "t.sav", variable_format={"stay": "DTIME11"})
    assert (read_table("t.sav").stay / pd.Timedelta(days=1)).tolist() == [2.5, 0.25]


@pytest.mark.parametrize("form", ["%td", "%tdDD/NN/CCYY", "%d"])
def test_a_stata_date_is_one_in_any_format_and_any_year(form):
    pyreadstat.write_dta(pd.DataFrame({"day": [366.0, 3e6]}), "t.dta", variable_format={"day": form})
    assert read_table("t.dta").day.dt.year.tolist() == [1961, 10173]


def test_the_year_9999_is_read_and_plotted():
    days = [datetime.datetime(9999 if k % 3 else 2020, 12, 31 - k % 2) for k in range(60)]
    table = pa.table({"end": days, "x": np.sin(np.arange(60))})
    pq.write_table(table, "t.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert read_table("t.parquet").end.tolist() == days
    assert main(["weights", "t.parquet", "t.parquet", "--report", "r.html"]) == 0


def test_a_folder_has_its_partitions_and_the_columns_of_every_file():
    for year, columns in {2023: {"a": [1]}, 2024: {"a": [2.5], "b": [3]}}.items():
        Path(f"log/year={year}").mkdir(parents=True)
        pq.write_table(pa.table(columns), f"log/year={year}/part.parquet")
    assert read_table("log").fillna(0).to_dict("list") == {"a": [1, 2.5], "year": [2023, 2024], "b": [0, 3]}


def test_merged_cells_times_and_a_stray_cell():
    sheet = sheet_of([["region", "n", "wait"], *([name, k, k / 16] for k, name in enumerate("NNSS", 1))])
    for cell in sheet["C"][1:]:
        cell.number_format = "mm:ss"
    sheet.merge_cells("A2:A3")
    sheet["C5000"] = " "
    sheet.parent.save("t.xlsx")
    found = read_table("t.xlsx")
    assert (found.region.tolist(), (16 * found.wait).tolist()) == (list("NNSS"), [1, 2, 3, 4])


def test_formulas_with_no_saved_value_are_refused_where_they_are_used():
    sheet_of([["a", "b", "twice"], *([k, k * k, f"=2*A{k}"] for k in range(2, 9))]).parent.save("t.xlsx")
    with pytest.raises(InputError, match="no saved value, as in cell C2"):
        read_table("t.xlsx")
    assert read_table("t.xlsx", exclude="twice").shape == (7, 2)


@pytest.mark.parametrize("separator", ",;\t")
def test_stray_quotes_swallow_no_rows(separator):
    notes = {2: '"great', 6: 'screen is 15"'}
    with pytest.raises(InputError, match="stray quote before 'great"):
        read(separator.join("abc"), *(separator.join([str(k), notes.get(k, "fine"), "1"]) for k in range(9)))


def test_an_address_of_several_lines_is_one_cell_and_its_lines_are_counted():
    lines = ["n,address", '1,"1 High St,\nLeeds,\nUK"', "2,x", "", "3,y"]
    assert len(read(*lines)) == 3
    with pytest.raises(InputError, match="line 8 has more cells"):
        read(*lines, "4,y,z", "5,y")


def test_dates_are_neither_the_present_nor_a_century_late():
    with pytest.raises(InputError, match="has 'today'"):
        read("day", "2020-03-01", "2020-03-02", "today")
    assert read("born", "31/12/55", "13/01/85", "14/02/01").born.dt.year.tolist() == [1955, 1985, 2001]


def test_codes_stay_as_they_are_written():
    found = read("region,room,name", "EU,101,Ann", "NA,2E2,NA", "AS,305,Bo")
    assert (found.region.tolist(), found.room.tolist()) == (["EU", "NA", "AS"], ["101", "2E2", "305"])
    assert found.name.isna().tolist() == [False, True, False]


def test_a_total_is_dropped_only_if_it_sums():
    lines = ["brand,stations", "Esso,120", "Shell,150", "Agip,110"]
    assert len(read(*lines, "Total,130")) == 4
    with pytest.warns(RatioWarning, match="only up to 'Total'"):
        assert len(read(*lines, "Total,380")) == 3


def test_standard_input_and_zipped_output(monkeypatch):
    text = pd.DataFrame({"x": np.sin(np.arange(50)).round(3)}).to_csv(index=False)
    Path("t.csv").write_text(text)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    assert main(["weights", "-", "t.csv", "--output", "w.csv.gz"]) == 0
    lines = gzip.decompress(Path("w.csv.gz").read_bytes()).decode().splitlines()
    assert [line.split(",")[0] for line in lines] == text.splitlines()


def test_a_gate_is_never_turned_off_by_a_word(capsys):
    assert main(["compare", "a.csv", "b.csv", "--fail-below", "None"]) == 2
    assert "--fail-below" in capsys.readouterr().err


def test_a_record_batch_keeps_its_names_and_counts_may_be_in_millions():
    poll = pa.record_batch({"sex": list("fmmm") * 25, "home": list("aabbb") * 20})
    found = importance_weights(poll, Margins({"sex": {"f": 34.2, "m": 33.1}, "home": {"a": 20.2, "b": 47.1}}))
    assert found.mean("sex").estimate["f"] == pytest.approx(34.2 / 67.3)


def test_the_strings_of_json_are_read_as_text_cells_are():
    Path("t.jsonl").write_text('{"day": "31/12/2024", "pay": "1.5", "zip": "01234", "n": 1}\n' * 2)
    assert read_table("t.jsonl").iloc[0].tolist() == [pd.Timestamp("2024-12-31"), 1.5, "01234", 1]


def test_a_cell_far_out_is_named_and_condemns_no_other_sheet():
    sheet = sheet_of([["a", "b"], *([k, k * k] for k in range(20))])
    sheet["XFD1048576"].number_format = "0.0"  # a format alone is no cell
    sheet.parent.create_sheet("notes")["XFD1048576"] = "x"
    sheet.parent.save("t.xlsx")
    with pytest.warns(RatioWarning, match="one of 'notes'"):
        assert read_table("t.xlsx").shape == (20, 2)
    with pytest.raises(InputError, match="reaches to XFD1048576"):
        read_table("t.xlsx", sheet="notes")


@pytest.mark.parametrize(("ending", "write"), [("xpt", "write_xport"), ("sas7bdat", "write_sas7bdat")])
def test_sas_files(ending, write):
    if not hasattr(pyreadstat, write):
        pytest.skip("This version of pyreadstat cannot write the file.")
    table = pd.DataFrame({"age": [31.0, np.nan, 47.5], "town": ["Oslo", "Lima", "Oslo"]})
    getattr(pyreadstat, write)(table, f"t.{ending}")
    pd.testing.assert_frame_equal(read_table(f"t.{ending}").astype({"town": table.town.dtype}), table)


def test_zoned_times_in_json_are_those_of_a_csv():
    times = ["2024-03-01T12:00:00.5+02:00", "2024-03-02T12:00:00.5+01:00"]
    Path("t.jsonl").write_text("".join(f'{{"at": "{time}", "n": {k}}}\n' for k, time in enumerate(times)))
    assert read_table("t.jsonl")["at"].tolist() == read("at,n", f"{times[0]},0", f"{times[1]},1")["at"].tolist()


def test_a_line_past_the_limit_is_refused():
    with pytest.raises(InputError, match="line 2 has over 2 MB"):
        read("a,b", "1," + "x" * 2_000_001)


@pytest.mark.parametrize("count", [2, 7])
def test_the_advised_number_of_header_rows_reads_the_table(count):
    lines = ["A title", "", "region,price,n", *(f"zone {c},euros {c},units {c}" for c in "abcdef"[: count - 1])]
    lines += [f"r{k % 4},{k * 1.5},{k * k % 17}" for k in range(40)]
    with pytest.raises(InputError, match=f"header_rows={count} if so"):
        read(*lines)
    assert read(*lines, header_rows=count).price.tolist() == [k * 1.5 for k in range(40)]
