"""The tables of predictors and of kilometres, each a list of rows by heading."""

from ...engine.arrays import Json
from ...engine.model.summary import Summary
from ...engine.notices import in_words
from ...gis.records.scores import About, Totals
from ..text.tabulating import groups_table, totals_table
from ..text.terms import brief_number

_MOST_CLASSES, _MOST_GROUPS = 6, 20


def predictor_rows(summary: Summary, ranges: list[Json]) -> list[Json]:
    about, sites = About.of_model(summary), summary.training.sites
    rows = []
    for row in ranges:
        column, notes = row["predictor"], []
        unit = f" {about.units[column]}" if column in about.units else ""
        if "levels" in row:
            commonest = sorted(row["levels"], key=row["levels"].get, reverse=True)
            spread = ", ".join(commonest[:_MOST_CLASSES])
            if len(commonest) > _MOST_CLASSES:
                spread += f" and {len(commonest) - _MOST_CLASSES:,} more"
        else:
            spread = f"{brief_number(row['low'])} to {brief_number(row['high'])}{unit}"
        if pile := row.get("pile"):
            notes.append(
                f"Exactly {pile['value']:,.10g} in {pile['sites']:,} rows "
                f"({pile['sites'] / sites:.0%}): a true value, or a code for missing?"
            )
        if others := sorted(row.get("correlations", {}).items(), key=lambda x: -abs(x[1])):
            named = [f"{about.labels.get(name, name)} ({rho:+.2f})" for name, rho in others]
            notes.append(f"Correlated with {in_words(named)}.")
        title = f"{about.labels[column]} [{column}]" if column in about.labels else column
        rows.append(
            {
                "Predictor": title,
                "Range": spread,
                "Median": brief_number(row["median"]) if "median" in row else "",
                "Missing": f"{row['missing']:,}",
                "To check": " ".join(notes),
            }
        )
    return rows


def total_rows(totals: Totals) -> list[Json]:
    header, *rows = totals_table("River" if totals.km else "Places", totals)
    return [dict(zip(header, [label.capitalize(), *cells], strict=True)) for label, *cells in rows]


def group_rows(totals: Totals, by: str) -> list[Json]:
    """Tabulate the largest groups, in kilometres if there are any, and otherwise in rows."""
    if not totals.groups:
        return []
    header, *rows = groups_table(by, totals, _MOST_GROUPS)
    return [dict(zip(header, row, strict=True)) for row in rows]
