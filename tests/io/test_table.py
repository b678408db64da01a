"""`read_table`: file layouts, encodings, numbers and missing values."""

import gzip
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import uqdyn
from uqdyn.io.tables import delimited

TIMES = pd.date_range("2024-03-10", periods=30, freq="7h", name="time")
TABLE = pd.DataFrame({"flow": np.arange(30) * 1.25, "valve": np.arange(30) % 2.0}, TIMES)
CLEAN = TABLE.to_csv()
LINES = CLEAN.splitlines()
BODY = "\n".join(LINES[1:])
ALIGNED = TABLE.to_csv(sep=" ", date_format="%Y-%m-%dT%H:%M").replace(" ", "   ")


def read_text(tmp_path, text, **options):
    path = tmp_path / "log [1].csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return uqdyn.read_table(path, **options)


def read_sheet(tmp_path, rows, **options):
    pd.DataFrame(rows).to_excel(tmp_path / "log.xlsx", header=False, index=False)
    return uqdyn.read_table(tmp_path / "log.xlsx", **options)


def assert_table_equal(table, expected=TABLE):
    pd.testing.assert_frame_equal(table, expected, check_freq=False, check_index_type=False)


def get_columns(table):
    """Return the columns, and the index if it is named, as lists with None for NaN."""
    table = table.reset_index(drop=table.index.name is None).astype(object)
    return table.where(table.notna(), None).to_dict("list")


VARIANTS = {
    "semicolons": TABLE.to_csv(sep=";", decimal=","),
    "quoted decimal commas": TABLE.to_csv(decimal=","),
    "tabs": TABLE.to_csv(sep="\t"),
    "pipes": TABLE.to_csv(sep="|"),
    "whitespace": ALIGNED,
    "whitespace and decimal commas": ALIGNED.replace(".", ","),
    "whitespace inside timestamps": CLEAN.replace(",", "  "),
    "whitespace and title": "Plant log of March\n" + ALIGNED,
    "byte order mark": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "byte order mark and indentation": "\ufeff  " + ALIGNED,
    "carriage returns": "Plant log\r\r" + CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 5),
    "title": "Plant log\n\n" + CLEAN,
    "padded title": "Plant log,,\n,,\n" + CLEAN,
    "metadata": "Plant log\n2024-03-09\nDevice,X1\nRate,100\n\n" + CLEAN,
    "separator directive": "sep=;\n" + TABLE.to_csv(sep=";"),
    "comments": "# Plant log\n" + "\n".join([*LINES[:5], "# restart", "# a,b,c", *LINES[5:]]),
    "commented header": "# Plant log\n# " + CLEAN,
    "units": "\n".join([LINES[0], ",l/s,%", BODY]),
    "dimensionless units": "\n".join([LINES[0], ",-,-", BODY]),
    "blank rows": "\n".join([*LINES[:5], "", ",,", "  ", *LINES[5:], "", " "]),
    "trailing separators": "\n".join(line + "," for line in LINES),
    "trailing separator in header": LINES[0] + ",\n" + BODY,
    "trailing separators in rows": CLEAN.replace(".0\n", ".0,\n"),
    "padded fields": CLEAN.replace(",", " , "),
    "pandas row numbers": TABLE.reset_index().to_csv(),
    "R write.csv": TABLE.reset_index().rename(index=str).to_csv(quoting=2),
    "Campbell TOA5": '"TOA5","Plant","CR1000","1234","Std.32","CPU:a.CR1","99","Table1"\n'
    f'{LINES[0]}\n"TS","l/s",""\n"","Avg","Smp"\n{BODY}',
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_layout_variant_equals_clean_table(tmp_path, variant):
    assert_table_equal(read_text(tmp_path, VARIANTS[variant]))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("time;x\n0,00;5,0\n0,25;5,3\n", {"time": [0, 0.25], "x": [5, 5.3]}),
        ("0,0;2,15\n0,1;2,42\n", {"column0": [0, 0.1], "column1": [2.15, 2.42]}),
        ("x,y\n#N/A,1\n2,3\n#N/A,4\n", {"x": [None, 2, None], "y": [1, 3, 4]}),
        ("x y\n1 2\n#N/A 4\n", {"x": [1, None], "y": [2, 4]}),
        ("x,y\nNA,NA\n1,2\nNA,NA\n", {"x": [None, 1, None], "y": [None, 2, None]}),
        ("x\n1.5\n\n2.5\n\n", {"x": [1.5, None, 2.5]}),
        ("t,T,p,P\n0,30,1,2\n1,31,3,4\n", {"t": [0, 1], "T": [30, 31], "p": [1, 3], "P": [2, 4]}),
        ("Time (s)  Oil temp\n0  2\n1  3\n", {"Time (s)": [0, 1], "Oil temp": [2, 3]}),
        ("Time (s) x [m]\n0 2\n1 3\n", {"Time (s)": [0, 1], "x [m]": [2, 3]}),
        ("0,1\n2.1,5.5\n2.4,5.2\n", {"0": [2.1, 2.4], "1": [5.5, 5.2]}),
        ("0,1\n1,0.5\n2,0.25\n", {"column0": [0, 1, 2], "column1": [1, 0.5, 0.25]}),
        ("time,450,550\n0,1,2\n1,3,4\n", {"time": [0, 1], "450": [1, 3], "550": [2, 4]}),
        ("# Forces\n# Time \tCd\n0.1 \t1.3\n0.2 \t1.4\n", {"Time": [0.1, 0.2], "Cd": [1.3, 1.4]}),
        ("time x\n 0.0D+00 2.01D+01\n 1.0D-01 2.0d0\n", {"time": [0, 0.1], "x": [20.1, 2]}),
        ('x,note\n1,"a\nb"\n2,c\n', {"x": [1, 2], "note": ["a\nb", "c"]}),
        ('"oil\ntemp",y\n1,2\n3,4\n', {"oil\ntemp": [1, 3], "y": [2, 4]}),
        ("x;y\n1.020,5;1 234,5\n3,5;2\n", {"x": [1020.5, 3.5], "y": [1234.5, 2]}),
        ('x\n"1,020.5"\n"1,100"\n', {"x": [1020.5, 1100]}),
        ("x\n20,15\n20\n20,42\n", {"x": [20.15, 20, 20.42]}),
        ('x, "note"\n"1", "a, b"\n', {"x": [1], "note": ["a, b"]}),
        ("'x','y'\n'1',2\n3,4\n", {"x": [1, 3], "y": [2, 4]}),
        ("Device,X1\n\nt/s,U/V\n0,1\n1,2\n", {"t/s": [0, 1], "U/V": [1, 2]}),
        ("Plant log\ntime x\n---- --\n0 1\n1 2\n", {"time": [0, 1], "x": [1, 2]}),
        (
            "# Made by hand\n0 (1 2)\n1 (3 4)\n",
            {"column0": [0, 1], "column1": [1, 3], "column2": [2, 4]},
        ),
        ("run,x\n#1,5\n#2,6\n", {"run": ["#1", "#2"], "x": [5, 6]}),
        ("x,on\n+1,TRUE\n−2,false\n", {"x": [1, -2], "on": [1, 0]}),
        ("x;y\n1,250;0,5\n2,500;0,7\n", {"x": [1.25, 2.5], "y": [0.5, 0.7]}),
        ("Plant log\n5.5,2\n1.5,3\n2.5,4\n", {"column0": [5.5, 1.5, 2.5], "column1": [2, 3, 4]}),
        (
            "LabVIEW Measurement\t\nWriter_Version\t2\nDate\t2024/03/13\n***End_of_Header***\t\n\n"
            "Channels\t1\t\nSamples\t3\t\nX0\t0.0\t\nDelta_X\t0.5\t\n***End_of_Header***\t\t\n"
            "X_Value\tVoltage\tComment\n0.0\t1.5\n0.5\t1.7\n1.0\t1.6\n",
            {"X_Value": [0, 0.5, 1], "Voltage": [1.5, 1.7, 1.6]},
        ),
    ],
)
def test_names_and_values_are_preserved(tmp_path, text, expected):
    assert get_columns(read_text(tmp_path, text)) == expected


@pytest.mark.parametrize(
    ("text", "message", "options", "expected"),
    [
        ("n;m\n1,250;1\n2,500;2\n", "decimals or thousands", {"decimal": "."}, [1250, 2500]),
        ("n\n20,15\n20,42\n", "line 2.*`decimal`", {"decimal": ","}, [20.15, 20.42]),
        ("n\n980\n1,020\n", "line 3.*`decimal`", {"decimal": "."}, [980, 1020]),
        ("n;m\n980;5,5\n1.020;5,2\n", "line 3.*`decimal`", {"decimal": ","}, [980, 1020]),
        ("n,°C\n1,2\n".encode("cp1252"), "`encoding`", {"encoding": "cp1252"}, [1]),
        ("n,温度\n1,2\n".encode("shift_jis"), "`encoding`", {"encoding": "shift_jis"}, [1]),
        ("A\r\n\r\nn\tm\r\n1\t2\r\n".encode("utf-16"), "`encoding`", {"encoding": "utf-16"}, [1]),
        ("n m\n1 2\n".encode("utf-16-le"), "`encoding`", {"encoding": "utf-16-le"}, [1]),
        ("n,m\nfurlongs,ells\n1,2\n", "line 1 or line 2.*`skip`", {"skip": 0}, [1]),
        ("site,north\nn,flow\n1,2\n", "line 1 or line 2.*`skip`", {"skip": 1}, [1]),
        (
            "n,m\nBad,1\n2,2\n3,4\n",
            "'Bad'.*line 2.*`na_values`",
            {"na_values": "Bad"},
            [None, 2, 3],
        ),
    ],
)
def test_ambiguity_error_names_resolving_option(tmp_path, text, message, options, expected):
    with pytest.raises(ValueError, match=message):
        read_text(tmp_path, text)
    assert get_columns(read_text(tmp_path, text, **options))["n"] == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("\n \n", "no rows"),
        (LINES[0], "no rows"),
        ("a,b\nx,y\nz,w\n", "no column holds numbers"),
        (CLEAN.replace("2.5,", "fault,", 1), r"'flow' .* 'fault' in data row 3 \(line 4\)"),
        (CLEAN + "Total of 30 rows\n", "line 32 has 1 fields.*as many fields"),
        (CLEAN + "Total,543.75,15\n", "'Total'.*line 32"),
        (CLEAN + CLEAN, "line 32"),
        (CLEAN + "2024-03-18,2", "line 32 has 2 fields.*truncated"),
        ("a,b\n1,2\n\n3,4,5\n6,7,8\n9,10,11\n", "line 4 has 3 fields"),
        ("a,b\n1,2,3\n4,5,6\n", "line 2 has 3 fields"),
        ("a,b\n1,2,\n4,5,6\n", "line 3 has 3 fields"),
        ("a b c\n0 1 2\n1   2\n2 3 4\n", "line 3 has 2 fields"),
        ("oil temp flow\n1 2\n3 4\n", "line 2 has 2 fields"),
        ('x,note\n1,"a\nb"\n2,c,d\n', "line 4 has 3 fields"),
        ('x,note\n1,"a\nb"\n2,c\n3,c\nfault,c\n', "'fault'.*line 6"),
        ('x,note\n1,a\n2,"b\n3,c\n4,d\n', "line 3 has a quote"),
        ('x,note\n1,a\n"2,b\n3,c\n4,d\n', "line 3 has a quote"),
        ("time,x,x\n0,1,2\n", "line 1 has 2 columns named 'x'"),
        (("x,note\n" + "1,a\n" * 9000 + "2,°\n").encode("cp1252"), "`encoding`"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_malformed_file_error_names_file_and_line(tmp_path, text, message):
    with pytest.raises(ValueError, match=rf"log \[1\].csv.*{message}"):
        read_text(tmp_path, text)


@pytest.mark.parametrize(
    "options", [{"separator": ";;"}, {"decimal": ";"}, {"skip": -1}, {"encoding": "ansi-x"}]
)
def test_invalid_option_is_named(tmp_path, options):
    with pytest.raises(ValueError, match=f"`{next(iter(options))}` must"):
        read_text(tmp_path, CLEAN, **options)


def test_notes_list_skipped_lines(tmp_path):
    assert read_text(tmp_path, "Log\nx,y\nm,V\n1,2\n\n5,4\n").attrs["notes"] == [
        "Skipped the title, which ends at line 1.",
        "Read line 3 as units, not as data.",
        "Skipped 1 empty rows, which aren't gaps.",
    ]


def test_column_type_may_change_between_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTE_COUNT", 256)
    values = np.random.default_rng(0).normal(size=300).tolist()
    text = "x,y\n" + "".join(f"{value},1\n" for value in values) + "Bad,NA\n"
    with pytest.raises(ValueError, match=r"'Bad'.*line 302"):
        read_text(tmp_path, text)
    assert get_columns(read_text(tmp_path, text, na_values=["Bad"]))["x"] == [*values, None]


def test_workbook_parquet_and_gzip_equal_clean_table(tmp_path):
    with pd.ExcelWriter(tmp_path / "log.xlsx") as book:
        pd.DataFrame([["Plant log"]]).to_excel(book, header=False, index=False)
        TABLE.to_excel(book, startrow=2, startcol=1)
    TABLE.to_parquet(tmp_path / "log.parquet")
    (tmp_path / "log.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    for name in "log.xlsx", "log.parquet", "log.csv.gz":
        assert_table_equal(uqdyn.read_table(tmp_path / name))


def test_parquet_restores_unnamed_index_beside_nested_column(tmp_path):
    table = pd.DataFrame({"x": [1, 5, 2], "tags": [[1], [2], []]}, [0, 0.5, 1])
    table.to_parquet(tmp_path / "log.parquet")
    assert uqdyn.read_table(tmp_path / "log.parquet").x.to_dict() == {0: 1, 0.5: 5, 1: 2}


@pytest.mark.parametrize("name", ["log.xlsx", "log.parquet", "log.csv.gz"])
def test_corrupt_binary_file_is_named(tmp_path, name):
    (tmp_path / name).write_text(CLEAN)
    with pytest.raises(ValueError, match=name):
        uqdyn.read_table(tmp_path / name)


def test_merged_header_prefixes_repeated_names(tmp_path):
    rows = [[None, "A", None, "B", None], ["time", "x", "y", "x", "y"], [0, 1, 2, 3, 4]]
    expected = {"time": [0], "A x": [1], "A y": [2], "B x": [3], "B y": [4]}
    assert get_columns(read_sheet(tmp_path, rows)) == expected


def test_pandas_multiindex_header_keeps_names(tmp_path):
    table = TABLE.set_axis(pd.MultiIndex.from_product([["A", "B"], ["x"]]), axis="columns")
    table.to_csv(tmp_path / "log.csv")
    table.to_excel(tmp_path / "log.xlsx")
    expected = TABLE.set_axis(["A x", "B x"], axis="columns")
    for name in "log.csv", "log.xlsx":
        assert_table_equal(uqdyn.read_table(tmp_path / name), expected)


def test_parquet_column_types_are_converted(tmp_path):
    columns = {
        "count": pd.array([1, None], "Int64"),
        "on": pd.array([None, True], "boolean"),
        "price": [Decimal("1.250"), None],
        "state": pd.Categorical(["a", None]),
    }
    pd.DataFrame(columns).to_parquet(tmp_path / "log.parquet")
    expected = {"count": [1, None], "on": [None, 1], "price": [1.25, None], "state": ["a", None]}
    assert get_columns(uqdyn.read_table(tmp_path / "log.parquet")) == expected


def test_workbook_without_header_keeps_first_row(tmp_path):
    table = read_sheet(tmp_path, [[0.0, 2.5], [0.5, 1.5], [1.0, 3.5]])
    assert get_columns(table) == {"column0": [0, 0.5, 1], "column1": [2.5, 1.5, 3.5]}


def test_decimal_option_leaves_typed_cells_unchanged(tmp_path):
    table = read_sheet(tmp_path, [["x"], [1.125], ["2,5"]], decimal=",")
    assert table.x.tolist() == [1.125, 2.5]


@pytest.mark.parametrize(
    "cell",
    ["-9999", "-9999,0", "999,9", "-999,25", "9,9E+37", "65535", "-1111", "-1E10", "999,999"],
)
def test_sentinel_requires_na_values(tmp_path, cell):
    text = f"time;x\n0;17,1\n1;{cell}\n2;17,5\n3;16,9\n"
    value = float(cell.replace(",", "."))
    with pytest.raises(ValueError, match=r"'x' holds .*line 3.*`na_values`"):
        read_text(tmp_path, text)
    for marker in value, cell, str(value):
        table = read_text(tmp_path, text, na_values=[marker])
        assert get_columns(table)["x"] == [17.1, None, 17.5, 16.9]
    assert read_text(tmp_path, text, na_values=[]).x[1] == value


@pytest.mark.parametrize(
    "values", [[990, 995, 999], [0, 65535, 0], [0, 500, 800, 999], [-99, -80], [-70, -99, -72, -74]]
)
def test_plausible_value_is_not_sentinel(tmp_path, values):
    assert read_text(tmp_path, "\n".join(map(str, ["x", *values]))).x.tolist() == values


@pytest.mark.parametrize("sentinel", [-99, -999, -9999])
def test_sentinel_is_detected_in_wide_nonnegative_channel(tmp_path, sentinel):
    with pytest.raises(ValueError, match=f"holds {sentinel} .*line 4"):
        read_text(tmp_path, f"x\n-1\n400\n{sentinel}\n9000\n20000\n")


def test_na_values_do_not_apply_to_time(tmp_path):
    table = read_text(tmp_path, "time,x\n0,1\n1,0\n", na_values=[0])
    assert get_columns(table) == {"time": [0, 1], "x": [1, None]}


def test_public_data_sets(find_external_file):
    heaters = uqdyn.read_table(find_external_file("tclab/data.txt"))
    assert (heaters.index.name, heaters.shape) == ("Time (sec)", (599, 6))
    tanks = uqdyn.read_table(find_external_file("tanks/dataBenchmark.csv"))
    assert list(tanks) == ["uEst", "uVal", "yEst", "yVal", "Ts"]
    modes = uqdyn.read_table(find_external_file("von_karman/vonKarman_a.dat"))
    assert (modes.shape, modes.index[1]) == ((3000, 9), 0.1)
    exchanger = uqdyn.read_table(find_external_file("daisy/exchanger.csv"))
    assert (exchanger.index.name, list(exchanger)) == ("ts", ["q", "th"])
