"""The weak set."""

from collections import Counter

import pytest
from fake_llm import sentences
from hypothesis import given
from hypothesis import strategies as st
from made_runs import add_table, make_run

from embodied_core.errors import EmbodiedError
from embodied_core.labeling.gold import write_gold
from embodied_core.labeling.weak import mix, weak_examples
from embodied_core.mentions.mention import Example
from embodied_core.model.data import TrainingData

MATCHES = ["In fear, my hands shook.", "In awe, my eyes widened.", "In joy, my heart leapt."]


def pattern(row):
    if row["sentence"] in MATCHES:
        return {
            "label": "embodied",
            "masked_sentence": "M" + row["sentence"].partition(", m")[2],
            "masked_start": 3,
            "masked_end": 3 + row["char_end"] - row["char_start"],
        }
    return None


def answer(row):
    """It agrees with one pattern, conflicts with one, and is unclear on the third."""
    if "eyes" in row["sentence"] or ("raced" in row["sentence"] and int(row["doc_id"][1:]) > 25):
        return {"unlabelled_because": "unclear"}
    return {"label": "embodied" if "heart" in row["sentence"] else "neutral"}


@pytest.fixture
def run(tmp_path):
    run = make_run(tmp_path / "run", [*MATCHES, *sentences(100)], per_shard=30)
    add_table(run, "pattern_labels", pattern)
    add_table(run, "llm_labels", answer)
    return run


def example(sentence="My heart.", id="gold", label="embodied"):
    return Example(sentence, 3, 8, "heart", id=id, label=label)


def texts(rows):
    return {row.sentence for row in rows}


@pytest.mark.parametrize(("positives", "embodied"), [("patterns", 3), ("llm", 6), ("both", 8)])
def test_the_chosen_positives_get_four_neutrals_each(run, positives, embodied):
    rows = weak_examples(run, positives=positives)
    assert Counter(row.label for row in rows) == {"embodied": embodied, "neutral": 4 * embodied}
    assert {row.word for row in rows if not row.embodied} == {"knee"}


def test_a_match_is_taught_without_its_cue(run):
    rows = weak_examples(run)
    assert [row.marked() for row in rows if row.doc_id in ("d0", "d1", "d2")] == [
        "My [hands] shook.",
        "My [eyes] widened.",
        "My [heart] leapt.",
    ]
    assert rows == weak_examples(run) != weak_examples(run, seed=1)


def test_gold_sentences_are_dropped_however_they_are_spelled_and_the_ratio_holds(run):
    gold = [
        example("in fear , my hands shook ."),
        example("My eyes widened!"),
        example(sentences(1)[0].upper()),
    ]
    stored = zip(sentences(11)[5::5], ("test", "train"), strict=True)
    write_gold(run, "one", [{"sentence": sentence, "split": split} for sentence, split in stored])
    rows = weak_examples(run, exclude=gold)
    assert texts(row for row in rows if row.embodied) == {"My heart leapt.", *sentences(21)[10::5]}
    assert len(rows) == 20


def test_validation_rows_are_held_out_by_document(tmp_path):
    run = make_run(tmp_path / "run", [f"{text} My hands were still." for text in sentences(100)])
    add_table(
        run, "llm_labels", lambda row: {"label": "embodied" if row["body_part"] == "heart" else "neutral"}
    )
    data = TrainingData(weak=weak_examples(run)).checked(2000)
    assert 15 <= len(data.dev) <= 20 and len(data.dev) + len(data.weak) == 100
    assert not {row.doc_id for row in data.dev} & {row.doc_id for row in data.weak}


def test_too_few_neutrals_are_reported(tmp_path, caplog):
    run = make_run(tmp_path / "run", MATCHES)
    add_table(run, "pattern_labels", pattern)
    assert len(weak_examples(run)) == 3 and "short of 20:80" in caplog.text


def test_missing_and_stale_labels_are_explained(run, tmp_path):
    bare = make_run(tmp_path / "bare", MATCHES)
    with pytest.raises(EmbodiedError, match="no embodied weak labels"):
        weak_examples(bare)
    with pytest.raises(EmbodiedError, match="embodied label llm"):
        weak_examples(bare, positives="llm")
    make_run(run, sentences(5))
    with pytest.raises(EmbodiedError, match="older than the mentions"):
        weak_examples(run)


@given(st.sets(st.integers(0, 40)), st.dictionaries(st.integers(0, 80), st.booleans()), st.integers(0, 9))
def test_a_mention_is_used_once_and_more_positives_only_add_rows(matched, answers, count):
    patterns = [example(id=str(n)) for n in matched]
    llm = [example(id=str(n), label="embodied" if yes else "neutral") for n, yes in answers.items()]
    rows = mix(patterns, llm, llm_positives=count)
    assert len({row.id for row in rows}) == len(rows) <= 5 * sum(row.embodied for row in rows)
    assert set(patterns) <= set(rows) <= set(mix(patterns, llm[::-1], llm_positives=count + 1))
