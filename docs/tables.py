"""Generated Markdown tables. `python -m docs.tables` updates the README's from `figures/`."""

from pathlib import Path

import pandas as pd

ROOT = Path(__file__).resolve().parents[1]
PAPER_LABELS = {
    "updrom": "UP-dROM",
    "staged": "UP-dROM with our staged training",
    "hybrid": "the hybrid Transformer",
}
VERDICTS = ["reproduced", "partly", "not reproduced", "not testable"]
HEADLINE_CLAIM_IDS = ["U4", "U5", "U6", "U7", "U11", "U12", "H3", "H4", "H7", "H9", "H11"]
# By notebook: the label of its data, the prefix of its targets file, and a regular expression that
# selects the met targets to list. Missed targets are always listed.
TARGET_SOURCES = {
    "20_calibrated_rom": ("wakes", "rom", "worst|UP-dROM's error|held out: coverage"),
    "21_sampling_and_sensors": ("wakes", "sampling", "Re 140"),
    "22_forecasting_limit": ("the stand-in", "series", "gap in CRPS|telemetry coverage"),
    "23_real_data": ("real systems", "real", "PatchTST|coverage"),
}


def format_markdown_table(table):
    """Return the DataFrame `table`, without its index, as a Markdown pipe table."""
    rows = [table.columns, ["---"] * table.shape[1], *table.fillna("").to_numpy()]
    escaped_rows = [[str(cell).replace("|", "\\|") for cell in row] for row in rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in escaped_rows)


def replace_tables(text, tables):
    """Return `text` with each `tables[name]` between `<!-- name -->` and `<!-- end -->`."""
    for name, table in tables.items():
        prefix, remainder = text.split(f"<!-- {name} -->")
        suffix = remainder.split("<!-- end -->", 1)[1]
        text = f"{prefix}<!-- {name} -->\n\n{format_markdown_table(table)}\n\n<!-- end -->{suffix}"
    return text


def update_page(path, tables):
    """Apply `replace_tables` to the Markdown file `path`."""
    path.write_text(replace_tables(path.read_text("utf-8"), tables), "utf-8")


def build_readme_tables():
    """Return the README's tables by marker name."""
    claims = pd.read_csv(ROOT / "figures/claims.csv")
    return {
        "verdicts": _build_verdict_table(claims),
        "claims": _build_headline_table(claims[claims.id.isin(HEADLINE_CLAIM_IDS)]),
        "targets": pd.DataFrame(list(_generate_target_rows())),
    }


def _build_verdict_table(claims):
    claims = claims[claims.kind == "method"]
    staged = claims.assign(paper="staged", verdict=claims.verdict_staged)
    verdicts = pd.concat([claims, staged]).groupby(["paper", "verdict"]).id.agg(", ".join).unstack()
    verdicts = verdicts.reindex(index=list(PAPER_LABELS), columns=VERDICTS)
    return verdicts.rename(PAPER_LABELS).reset_index()


def _build_headline_table(claims):
    rows = [
        {
            "id": f"[{claim.id}](notebooks/{claim.notebook}.ipynb)",
            "claim": claim.claim,
            "the paper has": claim.paper_value,
            "we measure": claim.our_value,
            "verdict": claim.verdict,
        }
        for claim in claims.itertuples()
    ]
    return pd.DataFrame(rows)


def _generate_target_rows():
    for notebook, (data_label, file_prefix, measure_pattern) in TARGET_SOURCES.items():
        table = pd.read_csv(ROOT / f"figures/beyond/{file_prefix}_targets.csv")
        for row in table[table.measure.str.contains(measure_pattern) | ~table.met].itertuples():
            bounds = {"≥": row.least, "≤": row.most}
            target = " and ".join(
                f"{operator} {bound:g}" for operator, bound in bounds.items() if pd.notna(bound)
            )
            yield {
                "on": f"[{data_label}](notebooks/{notebook}.ipynb)",
                "measure": row.measure,
                "ours": f"{row.value:.3g}",
                "our aim": target if row.met else f"{target}, **missed**",
            }


if __name__ == "__main__":
    update_page(ROOT / "README.md", build_readme_tables())
