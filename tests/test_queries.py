"""Each named query against values worked out in Python."""

import hashlib
import math
import runpy
from collections import Counter

import numpy as np
import pytest
from analysed import (
    add_gold,
    grouped,
    interval,
    make_known,
    mention,
    newcombe,
    reaches,
    store,
    store_sentences,
)
from conftest import ROOT, write_jsonl
from scipy import stats

from embodied_core.analysis.session import open_session, query
from embodied_core.errors import EmbodiedError


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    return make_known(tmp_path_factory.mktemp("known"))


@pytest.fixture(scope="module")
def ask(known):
    with open_session(known.run) as session:
        yield session.rows


def agrees(row, expected):
    assert {name: row[name] for name in expected} == pytest.approx(expected, abs=2e-4)


def check_rates(rows, column, groups, words_of, cluster="author"):
    assert {row[column] for row in rows if row["mentions"]} == set(groups)
    for row in filter(lambda row: row["mentions"], rows):
        expected = interval(groups[row[column]], cluster)
        agrees(row, expected | {"per_million_words": 1e6 * expected["embodied"] / words_of(row[column])})


def words(documents):
    return sum(document["words"] for document in documents)


def test_funnel(tmp_path):
    documents = [
        {"doc_id": "a"},
        {"doc_id": "b", "excluded_by": "duplicate"},
        {"doc_id": "c"},
        {"doc_id": "d"},
    ]
    mentions = [
        mention("My [heart] raced.", "a"),
        mention("My [knee] hurts.", "a", 1, None),
        mention("My [back] yard.", "c", excluded_by="not_body_part"),
        mention("My [heart] raced.", "b", excluded_by="duplicate"),
    ]
    rows = query(store(tmp_path, documents, mentions), "funnel").to_pylist()
    assert [tuple(row.values()) for row in rows] == [
        ("documents", "total", None, 4, 1),
        ("documents", "excluded", "duplicate", 1, 0.25),
        ("documents", "kept", None, 3, 0.75),
        ("mentions", "total", None, 4, 1),
        ("mentions", "excluded", "duplicate", 1, 0.25),
        ("mentions", "excluded", "not_body_part", 1, 0.25),
        ("mentions", "kept", None, 2, 0.5),
        ("predictions", "total", None, 2, 1),
        ("predictions", "neutral", None, 1, 0.5),
        ("predictions", "embodied", None, 1, 0.5),
    ]


def test_body_parts_and_emotions(known, ask):
    counts = Counter(row["body_part"] for row in known.rows)
    assert [tuple(row.values()) for row in ask("body_parts")] == [
        (part, count, count / len(known.rows), pytest.approx(1e6 * count / words(known.documents)))
        for part, count in counts.most_common()
    ]
    felt = Counter(row["emotion"] for row in known.rows if row["embodied"] and row["body_part"] == "eye")
    assert {row["emotion"]: (row["mentions"], row["share"]) for row in ask("emotions", body_part="Eyes")} == {
        emotion: (count, count / felt.total()) for emotion, count in felt.items()
    }


def test_rate_allows_for_authors(known, ask):
    (by_author,), (by_document,) = ask("rate"), ask("rate", cluster="documents")
    agrees(by_author, interval(known.rows) | {"words": words(known.documents), "rests_on": "authors"})
    agrees(by_document, interval(known.rows, "doc_id") | {"rests_on": "documents"})
    assert by_author["rate_low"] < by_document["rate_low"] - 0.01


def test_rate_of_one_emotion_in_one_part(known, ask):
    hearts = [row for row in known.rows if row["body_part"] == "heart"]
    expected = interval(hearts, outcome=lambda row: row["emotion"] == "fear")
    agrees(ask("rate", body_part="heart", emotion="Fear")[0], expected)


def test_independent_mentions_get_wilsons_published_interval(tmp_path):
    """Newcombe (1998), Statistics in Medicine 17, gives 0.2553 to 0.3662 for 81 of 263."""
    mentions = [
        mention("My [heart] raced.", "a", 0, "joy" if n < 81 else None, mention_id=str(n)) for n in range(263)
    ]
    (row,) = query(store(tmp_path, [{"doc_id": "a", "words": 9}], mentions), "rate").to_pylist()
    agrees(row, {"rate_low": 0.2553, "rate_high": 0.3662, "rests_on": "mentions", "small": True})


@pytest.mark.parametrize(
    ("field", "cluster"), [("gender", "author"), ("age", "doc_id"), ("author", "doc_id")]
)
def test_rate_by_a_field(known, ask, field, cluster):
    """No age has ten authors, so ages rest on documents."""
    documents, rows = grouped(known.documents, field), ask("rate_by", field=field)
    assert {row["value"]: row["words"] for row in rows} == {
        value: words(group) for value, group in documents.items()
    }
    check_rates(rows, "value", grouped(known.rows, field), lambda value: words(documents[value]), cluster)


def test_rate_by_body_part_ranks_no_small_cell(known, ask):
    rows = ask("rate_by_body_part")
    check_rates(rows, "body_part", grouped(known.rows, "body_part"), lambda _: words(known.documents))
    assert [row["small"] for row in rows] == [False, False, False, True]
    assert rows[0]["rate"] >= rows[1]["rate"] >= rows[2]["rate"]


def test_rate_by_possessor(known, ask):
    groups = grouped(
        known.rows, lambda row: "(name or noun)" if "'" in row["possessor"] else row["possessor"]
    )
    check_rates(ask("rate_by_possessor"), "possessor", groups, lambda _: words(known.documents))


def test_rate_by_month(known, ask):
    def month(row):
        return row["date"] and row["date"].strftime("%Y-%m")

    rows, documents = ask("rate_by_month"), grouped(known.documents, month)
    assert [row["month"] for row in rows] == ["2003-01", "2003-11", "2003-12", None]
    check_rates(rows, "month", grouped(known.rows, month), lambda value: words(documents[value]))


def test_rate_by_position(known, ask):
    groups = grouped(known.rows, lambda row: min(int(row["position"] * 10), 9) + 1)
    rows = ask("rate_by_position")
    assert [row["tenth"] for row in rows] == list(range(1, 11))
    for row in rows:
        agrees(row, interval(groups[row["tenth"]]) | {"words": round(words(known.documents) / 10 + 1e-6)})
    one = known.rows[0]["doc_id"]
    assert sum(row["mentions"] for row in ask("rate_by_position", doc_id=one)) == len(
        grouped(known.rows, "doc_id")[one]
    )


@pytest.mark.parametrize(("novels", "corpus_unit"), [(3, "passages"), (12, "authors")])
def test_a_novels_rate_rests_on_its_passages(tmp_path, novels, corpus_unit):
    books = make_known(tmp_path, authors=novels, documents_each=1, mentions_each=(90, 110))
    assert query(books.run, "rate")["rests_on"].to_pylist() == [corpus_unit]
    groups = grouped(books.rows, "source")
    for row in query(books.run, "rate_by", field="source").to_pylist():
        expected = interval(groups[row["value"]], lambda row: row["sentence_index"] // 50)
        agrees(row, expected | {"rests_on": "passages", "small": False})


def test_documents_with_no_author_are_not_one_cluster(tmp_path):
    made = make_known(
        tmp_path, author_name=[f"u{n}" for n in range(17)] + ["", "[deleted]", None], author=[None]
    )
    expected = interval(
        made.rows, lambda row: row["author_name"] if str(row["author_name"])[:1] == "u" else row["doc_id"]
    )
    agrees(query(made.run, "rate").to_pylist()[0], expected)


def test_ids_that_duckdb_hashes_alike_stay_apart(tmp_path):
    names = [f"account{a}-number{b}" for a in "0123456789" for b in "0123456789"]
    made = make_known(tmp_path, authors=100, documents_each=1, mentions_each=(3, 3), author=names)
    assert query(made.run, "rate")["clusters"].to_pylist() == [len(grouped(made.rows, "author"))]


def test_emotion_by_body_part(known, ask):
    felt = [row for row in known.rows if row["embodied"]]
    rows = ask("emotion_by_body_part")
    assert len(rows) == 6 * len(grouped(felt, "body_part"))
    for row in rows:
        square = Counter(
            (one["body_part"] == row["body_part"], one["emotion"] == row["emotion"]) for one in felt
        )
        a, b, c, d = (square[part, emotion] + 0.5 for part in (True, False) for emotion in (True, False))
        agrees(row, {"mentions": a - 0.5, "part_mentions": a + b - 1, "log_odds": math.log(a * d / (b * c))})
        woolf = stats.norm.ppf(0.975) * math.sqrt(1 / a + 1 / b + 1 / c + 1 / d)
        assert woolf - 1e-6 <= row["log_odds_high"] - row["log_odds"] < 2 * woolf
    # The eyes have the most mentions of joy, and yet fear belongs to the heart.
    assert [
        ask("emotion_by_body_part", emotion=emotion)[0]["body_part"] for emotion in ("fear", "sadness")
    ] == ["heart", "eye"]


def test_expressions(tmp_path):
    sentences = [
        ("My [heart] was pounding.", "fear"),
        ("And her [heart] started pounding so hard", "fear"),
        ("I felt my [heart] pounding!", "joy"),
        ("I rolled my [eyes], and left.", "disgust"),
        ('"Rolled my [eyes] at him', "disgust"),
        ("A smile on her [face].", "joy"),
        ("I washed my [face].", None),
    ]
    run = store_sentences(tmp_path, sentences)
    assert [tuple(row.values()) for row in query(run, "expressions").to_pylist()] == [
        ("heart pounding", "heart", 3, 3, "fear"),
        ("rolled my eyes", "eye", 2, 2, "disgust"),
        ("smile on her face", "face", 1, 1, "joy"),
    ]
    assert query(run, "expressions", emotion="joy", body_part="heart")["mentions"].to_pylist() == [1]


def test_concordance_counts_characters_not_bytes(tmp_path):
    run = store_sentences(tmp_path, ["İ 😀 “my [heart]” raced 100%", ("My [knee] hurts.", None)])
    (row,) = query(run, "concordance", width=8).to_pylist()
    assert (row["left"], row["word"], row["right"]) == ("İ 😀 “my ", "heart", "” raced ")
    assert query(run, "concordance", label="neutral")["word"].to_pylist() == ["knee"]
    found = [
        len(query(run, "concordance", label="all", contains=text)) for text in ("MY", "%", "_", "' OR ''='")
    ]
    assert found == [2, 1, 0, 0]


def test_concordance_draws_a_fixed_sample_of_what_was_asked(known, ask):
    wanted = [
        row["mention_id"] for row in known.rows if (row["body_part"], row["emotion"]) == ("eye", "sadness")
    ]
    found = {row["mention_id"] for row in ask("concordance", body_part="eye", emotion="sadness", limit=7)}
    wanted.sort(key=lambda name: hashlib.md5(name.encode()).digest()[::-1])
    assert found == set(wanted[:7])


def test_least_certain(known, ask):
    hands = sorted(grouped(known.rows, "body_part")["hand"], key=lambda row: abs(row["p_embodied"] - 0.5))
    assert [row["sentence"] for row in ask("least_certain", body_part="hand", limit=5)] == [
        row["sentence"].replace("hand", "[hand]") for row in hands[:5]
    ]


def test_compare_groups_of_different_authors(known, ask):
    rows = ask("compare_groups", field="gender", a="Female", b="male")
    assert [row["body_part"] for row in rows] == ["(all)", "eye", "heart", "hand", "knee"]
    for row in rows[:4]:
        sides = grouped(
            [one for one in known.rows if row["body_part"] in ("(all)", one["body_part"])], "gender"
        )
        a, b = interval(sides["female"]), interval(sides["male"])
        agrees(row, newcombe(a, b) | {"mentions_a": a["mentions"], "embodied_b": b["embodied"]})


def test_compare_groups_that_share_authors(known, ask):
    sides, authors = grouped(known.rows, "possessor"), grouped(known.rows, "author")
    a, b = interval(sides["my"]), interval(sides["her"])
    my, her = (
        np.array(
            [
                sum(row["embodied"] - side["rate"] for row in rows if row["possessor"] == name)
                for rows in authors.values()
            ]
        )
        for name, side in (("my", a), ("her", b))
    )
    correlation = my @ her / np.linalg.norm(my) / np.linalg.norm(her)
    assert correlation > 0.2
    agrees(ask("compare_groups", field="possessor", a="my", b="her")[0], newcombe(a, b, correlation))


def test_compare_runs_each_on_its_own_clusters(known, ask, tmp_path):
    books = make_known(tmp_path, authors=3, documents_each=1, mentions_each=(90, 110))
    b = interval(books.rows, lambda row: (row["doc_id"], row["sentence_index"] // 50))
    expected = newcombe(interval(known.rows), b) | {"rests_on": "authors and passages"}
    agrees(ask("compare_runs", other_run=books.run)[0], expected)


def test_corrected_rate(tmp_path):
    made = make_known(tmp_path)
    sample, hard = made.rows[::3], made.rows[1::3]
    for number, row in enumerate(sample):
        row["truth"] = number % 5 != 0 if row["embodied"] else number % 4 == 0
    add_gold(made.run, hard, lambda row: "embodied", sample="hard", drawn_by="uncertainty")
    with pytest.raises(EmbodiedError, match="must come from a random sample"):
        query(made.run, "corrected_rate")

    add_gold(made.run, sample, lambda row: "embodied" if row["truth"] else "neutral")
    counted, strata = interval(made.rows), grouped(sample, "embodied")
    flagged, passed = (interval(strata[side], outcome=lambda row: row["truth"]) for side in (True, False))
    share = counted["rate"]
    rate = share * flagged["rate"] + (1 - share) * passed["rate"]
    weights = np.array([share, 1 - share, flagged["rate"] - passed["rate"]])
    down, up = np.linalg.norm(
        weights[:, None] * [reaches(flagged), reaches(passed), reaches(counted)], axis=0
    )
    (row,) = query(made.run, "corrected_rate").to_pylist()
    agrees(
        row,
        {
            "predicted_rate": share,
            "labelled": len(sample),
            "rate": rate,
            "rate_low": rate - down,
            "rate_high": rate + up,
        },
    )
    assert row["rate"] > share + 0.05
    by_gender = query(made.run, "corrected_rate", field="gender").to_pylist()
    assert {row["value"]: row["labelled"] for row in by_gender} == Counter(row["gender"] for row in sample)


def test_a_model_is_not_corrected_by_rows_that_may_have_trained_it(tmp_path):
    made = make_known(tmp_path)
    manifest = tmp_path / "_stages" / "predict.json"
    manifest.write_text(manifest.read_text().replace('"bundled"', '"models/mine"'))
    add_gold(made.run, made.rows[:40], lambda row: "neutral", sample="a", split="train")
    add_gold(made.run, made.rows[40:50], lambda row: "neutral", sample="b", split="test")
    assert query(made.run, "corrected_rate")["labelled"].to_pylist() == [10]
    assert query(made.run, "corrected_rate", split="all")["labelled"].to_pylist() == [50]


@pytest.fixture
def labelled(tmp_path):
    """The model calls d0 to d3 embodied."""
    yes, no = "embodied", "neutral"
    texts = [f"My [heart] beat {n} times." for n in range(8)]
    rows = [mention(text, f"d{n}") for n, text in enumerate(texts)]

    def labels(*values):
        return {row["mention_id"]: value for row, value in zip(rows, values, strict=False)}

    sentences = [(text, "joy" if n < 4 else None) for n, text in enumerate(texts)]
    run = store_sentences(
        tmp_path / "run",
        sentences,
        pattern_labels=labels(yes, yes, yes),
        llm_labels=labels(yes, no, None, yes, no, no),
    )
    gold = labels(yes, yes, no, no, yes)
    add_gold(run, rows[:2], lambda row: gold[row["mention_id"]], sample="a", split="train")
    add_gold(run, rows[2:5], lambda row: gold[row["mention_id"]], sample="b", split="test")
    add_gold(run, [rows[7] | {"sentence": "The text has changed since."}], lambda row: yes, sample="c")
    return run


def test_label_queries(labelled):
    def rows(name):
        return [tuple(row.values()) for row in query(labelled, name).to_pylist()]

    assert rows("label_counts") == [("train", 2, 0, 2, 1), ("test", 1, 2, 3, 1 / 3), ("total", 3, 2, 5, 0.6)]
    assert rows("label_coverage") == [
        ("patterns", 3, 3, 0, 8, 3 / 8),
        ("llm", 5, 2, 3, 8, 5 / 8),
        ("gold", 5, 3, 2, 8, 5 / 8),
    ]
    assert rows("label_overlap") == [
        ("patterns", "llm", 2, 1, 0.5),
        ("patterns", "gold", 3, 1, 1 - 1 / 3),
        ("llm", "gold", 4, 3, 0.25),
    ]
    assert rows("label_conflicts") == [
        ("d1:0:3", "embodied", "neutral", "embodied", "My [heart] beat 1 times."),
        ("d2:0:3", "embodied", None, "neutral", "My [heart] beat 2 times."),
        ("d3:0:3", None, "embodied", "neutral", "My [heart] beat 3 times."),
        ("d4:0:3", None, "neutral", "embodied", "My [heart] beat 4 times."),
    ]
    assert rows("label_accuracy") == [
        ("patterns", "random", 3, 2, 1, 0, 0, 2 / 3, 2 / 3, 1, True),
        ("model", "random", 5, 2, 2, 1, 0, 0.4, 0.5, 2 / 3, True),
        ("llm", "random", 4, 1, 1, 2, 0, 0.25, 0.5, 1 / 3, True),
    ]


def test_a_labelled_file_serves_as_gold_but_corrects_no_rate(labelled, tmp_path):
    row = {"sentence": "My heart beat 0 times.", "char_start": 3, "char_end": 8, "label": "neutral"}
    file = write_jsonl(tmp_path / "gold.jsonl", [row])
    assert query(labelled, "label_accuracy", gold=file)["false_positives"].to_pylist() == [1, 1, 1]
    assert query(labelled, "label_coverage", gold=file)["labelled"].to_pylist() == [3, 5, 1]
    with pytest.raises(EmbodiedError, match="random sample"):
        query(labelled, "corrected_rate", gold=file)


def test_a_run_without_labels_has_no_coverage(ask):
    assert [row["coverage"] for row in ask("label_coverage")] == [0, 0, 0]
    with pytest.raises(EmbodiedError, match=r"no gold labels.*annotate export"):
        ask("label_accuracy")


def test_intervals_cover_about_95_percent_where_naive_ones_do_not():
    simulation = runpy.run_path(str(ROOT / "benchmarks" / "coverage.py"))
    results = [
        simulation["rates"](400, 60, 0.05),
        simulation["differences"](400, 60, shared=False),
        simulation["corrected"](400, 60, 200),
    ]
    assert all(0.92 <= result.ours <= 0.99 and result.naive < 0.8 for result in results), results
    assert 0.90 <= simulation["log_odds"](12, 200).ours <= 0.99  # 93% in the long run; few cells here
