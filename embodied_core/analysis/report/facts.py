"""All that the report shows, from the named queries."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from embodied_core.analysis.session import Session
from embodied_core.labeling.annotation.cautions import gold_cautions
from embodied_core.store.run import Manifest

Row = dict[str, Any]

MAX_GROUPS = 500  # rows kept of a field or of the months: those with the most mentions
_CHOSEN_FIELDS = 4
_FIELDS_LOOKED_AT = 50
_MOST_VALUES = 60
_LONGEST_VALUE = 60

# The joins are the cost of every query, so the report makes them once.
_JOIN_ONCE = """
    CREATE TEMP TABLE _joined AS
    SELECT CASE WHEN embodied OR _has('gold_labels') THEN mention_id END AS mention_id,
           doc_id, sentence_index, position, body_part, possessor, embodied, emotion,
           COLUMNS(lambda name: name = 'date' OR _names_author(name) OR list_contains(getvariable('_fields'), name))
    FROM outcomes;
    CREATE OR REPLACE TEMP VIEW outcomes AS FROM _joined
"""

_FIELD_PROFILES = f"""
    SELECT field, approx_count_distinct(value) AS values, count(*) AS filled, max(length(value)) AS longest
    FROM (UNPIVOT (SELECT COLUMNS(lambda name: list_contains(getvariable('names'), name))::VARCHAR
                   FROM kept_documents LIMIT 1_000_000) ON COLUMNS(*) INTO NAME field VALUE value)
    WHERE NOT _names_author(field) GROUP BY field
    HAVING min(value) <> max(value) AND values <= {_MOST_VALUES} AND longest <= {_LONGEST_VALUE}
"""

# Each part and emotion gets its first sentence before any gets its second.
_SENTENCES = r"""
    CREATE TEMP MACRO _ending(text, most) AS
        if(length(text) > most, regexp_replace(right(text, most), '^\S* ?', '… '), text);
    CREATE TEMP MACRO _opening(text, most) AS
        if(length(text) > most, regexp_replace(left(text, most), ' ?\S*$', ' …'), text);
    WITH cells AS (
        SELECT min_by(mention_id, md5_number(mention_id), getvariable('each')) AS ids
        FROM outcomes WHERE embodied GROUP BY body_part, emotion
    ), drawn AS MATERIALIZED (
        SELECT mention_id FROM cells, unnest(ids) WITH ORDINALITY listed(mention_id, place)
        ORDER BY place, md5_number(mention_id) LIMIT getvariable('most')
    )
    SELECT body_part AS part, emotion, round(p_embodied, 2) AS p, left(doc_id, 60) AS document,
           _ending(sentence[:char_start], 120) AS before, sentence[char_start + 1:char_end] AS word,
           _opening(sentence[char_end + 1:], 120) AS after, _ending(array_to_string(context, ' '), 400) AS context
    FROM (FROM kept_mentions SEMI JOIN drawn USING (mention_id))
    JOIN (FROM predictions SEMI JOIN drawn USING (mention_id)) USING (mention_id) ORDER BY md5_number(mention_id)
"""


@dataclass(frozen=True)
class Difference:
    field: str
    a: Any
    b: Any
    rows: list[Row]


@dataclass(frozen=True, kw_only=True)
class Facts:
    extracted: Manifest
    predicted: Manifest
    unit: str  # what the corpus's intervals take as independent
    unmatched_metadata: int
    gold_cautions: list[str]
    funnel: list[Row]
    overall: Row | None  # None when no mention was kept
    corrected: Row | None
    parts: list[Row]
    cells: list[Row]
    possessors: list[Row]
    months: list[Row]
    positions: list[Row]
    groups: dict[str, list[Row]]
    difference: Difference | None
    quotes: bool
    expressions: list[Row]
    sentences: list[Row]
    sentences_each: int


def gather(session: Session, by: Sequence[str], cluster: str | None, sentences: int) -> Facts:
    quotes, each = sentences > 0, max(sentences // 125, 8)
    if cluster is not None and cluster not in ("documents", "passages"):
        cluster = session.column(cluster, "kept_documents")
    fields = [session.column(name, "kept_documents") for name in by] or _choose_fields(
        session, cluster, quotes
    )
    needed = [name for name in (*fields, cluster) if name not in (None, "doc_id")]
    session.db.execute("SET VARIABLE cluster = ?::VARCHAR", [cluster])
    session.db.execute("SET VARIABLE _fields = ?::VARCHAR[]", [needed])
    session.db.execute(_JOIN_ONCE)
    groups = {field: _largest(session, "rate_by", field=field) for field in fields}
    return Facts(
        extracted=session.run.require("extract"),
        predicted=session.run.require("predict"),
        unit=_value(session, "SELECT _unit(NULL)"),
        unmatched_metadata=len(session.unmatched),
        gold_cautions=gold_cautions(session.run),
        funnel=[row for row in session.rows("funnel") if row["step"] != "files"],
        overall=next(iter(session.rows("rate")), None),
        corrected=_corrected(session),
        parts=session.rows("rate_by_body_part"),
        cells=session.rows("emotion_by_body_part"),
        possessors=session.rows("rate_by_possessor"),
        months=_largest(session, "rate_by_month"),
        positions=session.rows("rate_by_position"),
        groups=groups,
        difference=_difference(session, groups),
        quotes=quotes,
        expressions=session.rows("expressions", limit=14) if quotes else [],
        sentences=session.rows(_SENTENCES, most=sentences, each=each) if quotes else [],
        sentences_each=each,
    )


def _value(session: Session, sql: str) -> Any:
    return session.query(sql)[0][0].as_py()


def _largest(session: Session, name: str, **parameters: Any) -> list[Row]:
    table = session.query(name, parameters)
    if len(table) > MAX_GROUPS:
        import pyarrow.compute as pc

        table = table.take(pc.sort_indices(table, [("mentions", "descending")])[:MAX_GROUPS].sort())
    return table.to_pylist()


def _choose_fields(session: Session, cluster: str | None, quotes: bool) -> list[str]:
    """Fields with a few short values that repeat, which rules out names, titles and addresses.

    Those of the metadata need not repeat, unless the report is one to share.
    """
    from embodied_core.corpus.dates import DATE_FIELDS
    from embodied_core.store.schemas import DOCUMENTS

    own = session.db.view("documents").columns
    given = [name for name in session.db.view("kept_documents").columns if name not in own]
    passed_over = {*DOCUMENTS.names, *DATE_FIELDS, "metadata_date", cluster}
    names = [name for name in (*given, *own) if name not in passed_over][:_FIELDS_LOOKED_AT]
    profiles = {row["field"]: row for row in session.rows(_FIELD_PROFILES, names=[*names, "source"])}
    chosen = [
        name
        for name in names
        if name in profiles
        and ((quotes and name in given) or profiles[name]["filled"] >= 3 * profiles[name]["values"])
    ]
    # Many files of a corpus with fields are only its pieces. A file's name may also name a person.
    if quotes and "source" in profiles and (chosen == [] or profiles["source"]["values"] <= 6):
        chosen.append("source")
    return chosen[:_CHOSEN_FIELDS]


def _corrected(session: Session) -> Row | None:
    usable = "SELECT count(*) FROM gold WHERE drawn_by = 'random' AND unseen"
    if _value(session, "SELECT _has('gold_labels')") and _value(session, usable):
        return session.rows("corrected_rate")[0]
    return None


def _difference(session: Session, groups: dict[str, list[Row]]) -> Difference | None:
    """For the first field that has just two groups of some size."""
    for field, rows in groups.items():
        values = sorted(row["value"] for row in rows if not row["small"] and row["value"] is not None)
        if len({str(value).lower() for value in values}) == len(values) == 2:
            a, b = values
            return Difference(field, a, b, session.rows("compare_groups", field=field, a=a, b=b))
    return None
