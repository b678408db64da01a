"""Reading the real DSMTS file."""

import pytest

import uqdyn
from uqdyn.experiments.hybrid.hybrid_jobs import score_reference_model
from uqdyn.experiments.hybrid.series import SeriesSource
from uqdyn.io.dsmts import CHANNELS, read_dsmts


@pytest.fixture
def table():
    return uqdyn.simulate_dsmts(20).round(6)


@pytest.mark.parametrize(
    "reformat_text",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace(",", ", ") + "\n\n",
        lambda text: text.replace("\n", ",\n"),
        lambda text: text.upper(),
        lambda text: text.replace(",", ";"),
        lambda text: text.replace(",", "\t"),
        lambda text: text + "a line beyond the rows that are read",
    ],
)
def test_format_variants_read_identically(table, tmp_path, reformat_text):
    (tmp_path / "data.csv").write_bytes(reformat_text(table[CHANNELS[::-1]].to_csv()).encode())
    assert read_dsmts(tmp_path / "data.csv", 20).equals(table)


@pytest.mark.parametrize(
    ("corrupt_table", "message"),
    [
        (lambda table: table.drop(columns="bso2").to_csv().encode(), "lacks the columns bso2"),
        (lambda table: table.to_csv(sep="|").encode(), "first line must name them"),
        (lambda table: table[:10].to_csv().encode(), "has 10 rows, but 19"),
        (lambda table: table.assign(ced1=table.ced1.shift()).to_csv().encode(), "ced1 .* row 1"),
        (
            lambda table: table.assign(amud="high").to_csv().encode(),
            "amud isn't a finite number",
        ),
        (lambda table: table.drop(table.index[5]).to_csv().encode(), "rows 5 and 6"),
        (lambda table: table.to_csv().encode("utf-16"), "UTF-8"),
        (lambda table: b"", "isn't a table"),
    ],
)
def test_invalid_file_error_names_cause(table, tmp_path, corrupt_table, message):
    (tmp_path / "data.csv").write_bytes(corrupt_table(table))
    with pytest.raises(ValueError, match=message):
        read_dsmts(tmp_path / "data.csv", 19)


def test_result_key_depends_on_row_content(table, tmp_path):
    def compute_key(name, content):
        content.to_csv(tmp_path / name)
        return score_reference_model(
            series=SeriesSource.from_path(str(tmp_path / name), 15, 5), name="ridge"
        ).key

    assert (
        compute_key("a.csv", table)
        == compute_key("b.csv", table[:17])
        != compute_key("a.csv", table + 1)
    )
    assert (
        compute_key("a.csv", table)
        != score_reference_model(series=SeriesSource(15, 5), name="ridge").key
    )


def test_file_modified_during_run_is_refused(table, tmp_path):
    table.to_csv(tmp_path / "data.csv")
    series = SeriesSource.from_path(str(tmp_path / "data.csv"), 20, 5)
    (table + 1).to_csv(tmp_path / "data.csv")
    with pytest.raises(ValueError, match="has changed"):
        series.load_table()
