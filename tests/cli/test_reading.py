import numpy as np
import pytest
from numpy.testing import assert_allclose

from ratiokit._cli.options import Reading
from ratiokit._cli.reading import read_all

CLEAN = "city,income,joined\nZürich,1234.5,1970-01-13\nLima,-0.25,\n,,1970-02-01\n"


@pytest.fixture
def load(tmp_path):
    def table(content, **options):
        path = tmp_path / "it's [a] table*.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        flags = {flag: value if isinstance(value, tuple) else (value,) for flag, value in options.items()}
        return read_all([path], Reading(**flags))[0].table

    return table


def one_column(cells):
    return "x,other\n" + "".join(f'"{cell}",a\n' for cell in cells)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (CLEAN, {}),
        (CLEAN.replace("\n", "\r\n").encode("utf-8-sig"), {}),
        (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
        (CLEAN.replace("1234", "€1234").encode("cp1252"), {"encoding": "cp1252"}),
        (CLEAN.replace("ü", "u\u0308"), {}),
        (CLEAN.replace(",", "\t"), {}),
        (CLEAN.replace(",", " , "), {}),
        (CLEAN.replace(",", ";").replace(".", ","), {}),
        ("sep=,\n" + CLEAN, {}),
        ("Survey\n\nWave 2,,\n" + CLEAN, {}),
        (("\n\nSurvey\n\n\n" + CLEAN).replace("\n", "\r\n"), {}),
        ('"Survey\nwave 2"\n' + CLEAN.replace("city", '"city\n"'), {}),
        ("\ufeffSurvey\n" + CLEAN, {}),
        ("a,b,c,d\n" + CLEAN, {"skip": 1}),
        (CLEAN.replace("Lima", ",,\n  \n---,---,---\nLima"), {}),
        (CLEAN.replace("\n", ",\n").replace("joined,", "joined"), {}),
        (CLEAN.replace(",\n,,", ",-\nNA,?,"), {}),
        (CLEAN.replace(",\n,,", ",refused\nRefused,-99.0,"), {"na": ("refused", "-99")}),
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(load, content, options):
    columns = load(content, **options).columns
    assert (columns["city"].levels, columns["city"].values.tolist()) == (("Lima", "Zürich"), [1, 0, -1])
    assert_allclose(columns["income"].values, [1234.5, -0.25, np.nan])
    assert_allclose(columns["joined"].values, [12, np.nan, 31])


@pytest.mark.parametrize(
    ("cells", "options", "kind", "values"),
    [
        (["1,234.5", "$ 2", "3e2", "5 %"], {}, "number", [1234.5, 2, 300, 0.05]),
        (["1.234,5", "1\u00a0234", "1'234", "2,5 €"], {}, "number", [1234.5, 1234, 1234, 2.5]),
        (["(1.5)", "2.5-", "−3", "-$4", "+5", "(1e-2)"], {}, "number", [-1.5, -2.5, -3, -4, 5, -0.01]),
        (["1,234", "2"], {"decimal": ","}, "number", [1.234, 2]),
        (["TRUE", "false", "?"], {}, "flag", [1, 0, np.nan]),
        (["13/01/1970", "01/02/1970"], {}, "date", [12, 31]),
        (["01/13/1970 12:00", "02/01/1970 00:00"], {}, "date", [12.5, 31]),
        (["Jan 13, 1970", "May 1, 1970"], {}, "date", [12, 120]),
        (["1970-01-02T01:00:00+01:00", "1970-01-03"], {}, "date", [1, 2]),
        (["01/02/1970"], {"date_format": "%d/%m/%Y"}, "date", [31]),
        (["19700113", "19700201"], {"date_format": "%Y%m%d"}, "date", [12, 31]),
        (["01234", "1234"], {}, "category", [0, 1]),
        (["5'11", "6'0"], {}, "category", [0, 1]),
        (["18-24", "25-34", "none"], {}, "category", [0, 1, 2]),
        (["7", "9"], {"categories": ("x",)}, "category", [0, 1]),
    ],
)
def test_cells(load, cells, options, kind, values):
    column = load(one_column(cells), **options).columns["x"]
    assert column.kind == kind
    assert_allclose(column.values, values)


def test_decimal_commas_in_every_cell_are_not_taken_for_separators(load):
    columns = load("a;b\n" + "1,5;2,5\n" * 30).columns
    assert {name: column.values[0] for name, column in columns.items()} == {"a": 1.5, "b": 2.5}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (CLEAN + "Oslo,1,1970-01-01,extra\n", "line 5 has more cells"),
        ("a,b\nx,1\nx,y,z,w,v\nx,2\n", "line 3 has more cells"),
        (CLEAN + "Oslo,1", "line 5 has fewer cells"),
        ("a,b\n" + "1,x,2\n" * 5, "line 2 has more cells"),
        (CLEAN + '"Oslo,1,\nLima,2,\n', "line 5 has an unclosed quote"),
        (CLEAN.encode() + b"Oslo,1,\n" * 2000 + b"Z\xfcrich,1,\n", "--encoding"),
        (CLEAN.encode("latin-1"), "--encoding"),
        (CLEAN.encode("utf-16"), "--encoding"),
        ("1,2\n3,4\n", "no header"),
        ("a, a\n1,2\n", "several columns named 'a'"),
        (one_column(["1,234", "2"]), "'1,234', which may have a decimal mark"),
        (one_column([1, 2, 3, 4, "<0.1"]), "row 5 has '<0.1'"),
        (one_column(["01/02/2024"]), "can be read in two ways"),
        (one_column(["2024-01-01"] * 9 + ["2024-02-30"]), "row 10 has '2024-02-30'"),
        (one_column(["13/01/2024"] * 9 + ["unknown"]), "row 10 has 'unknown'"),
    ],
)
def test_a_doubtful_file_is_refused_with_its_cause(load, content, message):
    with pytest.raises(ValueError, match=message):
        load(content)


def test_a_date_format_that_fits_only_some_cells_is_refused(load):
    with pytest.raises(ValueError, match="row 2 has '13/04/2024'"):
        load(one_column(["01/02/2024", "13/04/2024"]), date_format="%m/%d/%Y")


def test_the_second_file_takes_the_firsts_spelling(tmp_path):
    paths = [tmp_path / "a.csv", tmp_path / "b.csv"]
    paths[0].write_text("Home town,x\nNew York,1\n")
    paths[1].write_text("HOME  TOWN ,x\nnew york,1\nOslo,2\n")
    assert read_all(paths, Reading())[1].table.columns["Home town"].levels == ("New York", "Oslo")
