"""What the studies are made of: data sets, EmoLex, the four inputs, and the statistics. Nothing is trained."""

import re
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from tiny import easy_rows

from embodied_core.errors import EmbodiedError
from embodied_core.labeling.parser import TOKEN, Word
from embodied_core.mentions.mention import Mention
from embodied_core.model.data import TrainingData
from embodied_core.studies import published
from embodied_core.studies.baselines import multi_sent, sent, window
from embodied_core.studies.emolex import MAPPING, mark_explicit, read_emolex, read_mapping
from embodied_core.studies.emotion_sets import EmotionSet, Text, read_emotion_set
from embodied_core.studies.events import event_phrases
from embodied_core.studies.smoothing import class_scores, smoothing_tables
from embodied_core.studies.supervision import conditions, supervision_table
from embodied_core.studies.tables import LABEL_COLUMNS, Figure, Table, paired_p


def write(folder, contents):
    for name, text in contents.items():
        (folder / name).write_text(text, "utf-8")
    return folder


def mention(marked, context=()):
    start, end = marked.index("{"), marked.index("}") - 1
    return Mention(re.sub("[{}]", "", marked), start, end, "part", context)


def test_goemotions_loses_neutral_multi_label_and_repeated_rows(tmp_path):
    train = '"So good\t0\ta\nUgh\t1\tb\nOk\t2\tc\nBoth\t0,1\td\nAgain\t0\te\n'
    files = {"train.tsv": train, "dev.tsv": "Dev\t1\tf\n", "test.tsv": "Again\t0\tg\n"}
    texts = read_emotion_set(write(tmp_path, files | {"emotions.txt": "joy\nanger\nneutral"}))
    assert texts.labels == ["anger", "joy", "neutral"]
    assert texts.targets(texts.split("train"))[3].tolist() == [1, 1, 0]
    assert [row.text for row in texts.single_label().split("train")] == ['"So good', "Ugh"]


def test_isear_is_read_from_its_file_or_its_folder(tmp_path):
    lines = ["ID|Field1|SIT|STATE|", "1|joy|When I á passed|it|1|", "2|fear|[ No response.]|1|"]
    write(tmp_path, {"isear.csv": "\r\n".join(lines)})
    for path in (tmp_path, tmp_path / "isear.csv"):
        assert [row[:2] for row in read_emotion_set(path).rows] == [("When I passed it", ("joy",))]


def test_semeval_keeps_rows_with_no_emotion(tmp_path):
    table = "ID\tTweet\tanger\tjoy\n1\tBoth\t1\t1\n2\tNeither\t0\t0\n"
    write(tmp_path, {f"2018-E-c-En-{name}.txt": table for name in ("train", "dev", "test-gold")})
    assert [row.labels for row in read_emotion_set(tmp_path).split("test")] == [("anger", "joy"), ()]


def test_empathetic_dialogues_gives_each_situation_once(tmp_path):
    table = "conv_id,utterance_idx,context,prompt,utterance\n" + "hit:1,1,proud,I won_comma_ yes,Hi\n" * 2
    write(tmp_path, {f"{name}.csv": table for name in ("train", "valid", "test")})
    assert read_emotion_set(tmp_path).split("dev") == [Text("I won, yes", ("proud",), "dev")]


@pytest.mark.parametrize(
    ("folder", "classes"), [("goemotions", 27), ("isear", 7), ("emoint", 4), ("empathetic-dialogues", 32)]
)
def test_the_public_sets_have_the_papers_classes_and_all_map_to_emolex(shared_data, folder, classes):
    texts = read_emotion_set(shared_data / "emotion" / folder).single_label()
    assert len(texts.labels) == classes and set(texts.labels) <= set(MAPPING)


def test_a_table_as_a_spreadsheet_saves_it_keeps_its_neutral_class(tmp_path):
    table = "My study\r\n\r\nText;Emotion;Split\r\nCafé!;Joy ;Training\r\n;;\r\nFine;NEUTRAL;train\r\n"
    (tmp_path / "own.csv").write_text(table + "A;joy;Validation\r\nB;joy;TEST\r\n", "utf-8-sig")
    assert [row[:3] for row in read_emotion_set(tmp_path / "own.csv").single_label().rows] == [
        ("Café!", ("joy",), "train"),
        ("Fine", ("neutral",), "train"),
        ("A", ("joy",), "dev"),
        ("B", ("joy",), "test"),
    ]


@pytest.mark.parametrize(
    ("files", "path", "message"),
    [
        ({"a.csv": "text,label\nx,joy\ny,\n"}, "a.csv", "row 3 has no label"),
        ({"a.csv": "text,label,split\nx,joy,trian\n"}, "a.csv", "'trian' is unknown"),
        ({"a.csv": "text,label\nx,joy\ny,joy\n"}, "a.csv", "two or more emotions"),
        ({"a.csv": "text,label,split\nx,joy,train\ny,fear,test\n"}, "a.csv", "no dev rows"),
        ({"a.csv": "text,label,split\nx,joy,train\ny,joy,dev\nz,jyo,test\n"}, "a.csv", "labelled 'jyo'"),
        ({"emotions.txt": "joy", "train.tsv": "x\t7\ta\n"}, "", "not laid out as GoEmotions"),
        ({"isear.csv": "ID|Field1|SIT\n1\n"}, "isear.csv", "not laid out as ISEAR"),
        ({}, "", "holds none of"),
        ({}, "a.csv", "no file"),
    ],
)
def test_a_bad_set_is_explained(tmp_path, files, path, message):
    with pytest.raises(EmbodiedError, match=message):
        read_emotion_set(write(tmp_path, files) / path).single_label()


@given(st.lists(st.sampled_from("abc"), max_size=40), st.integers(1, 8), st.integers(0, 9))
def test_a_sample_is_even_and_nested(labels, size, seed):
    rows = [Text(str(number), (label,), "train") for number, label in enumerate(labels)]
    texts = EmotionSet("set", [*rows, Text("held out", ("a",), "test")])
    sample = texts.sample(size, seed)
    assert Counter(row.labels[0] for row in sample) == {k: min(n, size) for k, n in Counter(labels).items()}
    assert set(sample) <= set(texts.sample(size + 1, seed)) <= set(rows)


def test_a_text_is_explicit_only_by_a_word_of_its_own_emotion(tmp_path):
    lexicon = "A header, in prose.\n\nglad\tjoy\t1\nglad\tfear\t0\nnull\tsadness\t1\nglad\tpositive\t1\n"
    write(tmp_path, {"emolex.txt": lexicon, "map.csv": "Label,Emotion\nCheer,Joy\n"})
    words = read_emolex(tmp_path / "emolex.txt")
    cases = [("So GLAD!", "joy"), ("glad", "fear"), ("gladly", "joy"), ("null", "guilt"), ("glad", "neutral")]
    texts = EmotionSet("set", [Text(text, (label,), "test") for text, label in cases])
    assert [row.explicit for row in mark_explicit(texts, words).rows] == [True, False, False, True, None]

    own = EmotionSet("set", [Text("glad", ("cheer",), "test")])
    assert mark_explicit(own, words, read_mapping(tmp_path / "map.csv")).rows[0].explicit
    with pytest.raises(EmbodiedError, match=r"'cheer'.*--mapping"):
        mark_explicit(own, words)
    with pytest.raises(EmbodiedError, match="word-level file"):
        read_emolex(tmp_path / "map.csv")


def test_the_papers_example_gives_the_papers_inputs():
    row = mention("Then my {eyes} instantly widened and my mouth dropped open .", ("He did n't move .",))
    assert window(row, 2) == "Then my eyes instantly widened"
    assert window(row, 50) == sent(row) == "Then my eyes instantly widened and my mouth dropped open."
    assert multi_sent(row) == f"He didn't move. {sent(row)}"


@pytest.mark.parametrize(
    ("marked", "tree", "phrases"),
    [
        (
            "Then my {eyes} instantly widened and my mouth dropped",
            "5/advmod 3/nmod:poss 5/nsubj 5/advmod 0/root 9/cc 8/nmod:poss 9/nsubj 5/conj",
            ["my eyes widened"],
        ),
        (
            "My {hands} shook and turned red",
            "2/nmod:poss 3/nsubj 0/root 5/cc 3/conj 5/xcomp",
            ["My hands shook", "My hands turned red"],
        ),
        (
            "I sat and stuck out my {tongue} at him",
            "2/nsubj 0/root 4/cc 2/conj 4/compound:prt 7/nmod:poss 4/obj 9/case 4/obl",
            ["I stuck out my tongue at him"],
        ),
        (
            "Chills ran down the back of my {neck} at noon",
            "2/nsubj 0/root 5/case 5/det 2/obl 8/case 8/nmod:poss 5/nmod 10/case 2/obl",
            ["Chills ran down the back of my neck"],
        ),
        (
            "My hands and {knees} didn't shake",
            "2/nmod:poss 7/nsubj 4/cc 2/conj 7/aux 7/advmod 0/root",
            ["My knees didn't shake"],
        ),
        (
            "My heart was in my {throat} again",
            "2/nmod:poss 6/nsubj 6/cop 6/case 6/nmod:poss 0/root 6/advmod",
            ["My heart was in my throat"],
        ),
        ("Oh my poor {head}", "4/discourse 4/nmod:poss 4/amod 0/root", []),
    ],
)
def test_event_phrases(marked, tree, phrases):
    """`tree` has head/relation for each word, with heads from 1."""
    row, parse = mention(marked), []
    for token, entry in zip(TOKEN.finditer(row.sentence), tree.split(), strict=True):
        head, relation = entry.split("/")
        upos = "NOUN" if relation == "nsubj" else "X"
        parse.append(Word(token[0], *token.span(), upos, int(head) - 1 if int(head) else None, relation))
    assert event_phrases(row, parse) == phrases
    assert event_phrases(row, []) == []


def test_weighted_f1_and_ece_by_hand():
    scores = class_scores(np.array([0, 0, 0, 1]), np.array([[0.95, 0.05]] * 2 + [[0.35, 0.65]] * 2))
    assert scores["f1"] == pytest.approx(0.75 * 80 + 0.25 * 200 / 3)
    assert scores["ece"] == pytest.approx((5 + 15) / 2)


def test_significance_pairs_by_seed():
    first, second = [50, 60, 70], [51, 61.2, 70.9]
    arms = [[{"seed": seed, "f1": f1} for seed, f1 in enumerate(arm)] for arm in (first, second)]
    assert paired_p(arms[0], arms[1][::-1], "f1") == pytest.approx(stats.ttest_rel(first, second).pvalue)
    assert paired_p(arms[0][:1], arms[1][:1], "f1") is paired_p(arms[0], arms[0], "f1") is None

    common = {"data": "ISEAR", "group": "all", "rows": 9, "per_class": 10, "ece": 1}
    records = [
        record | common | {"label_smoothing": value}
        for arm, value in zip(arms, (0, 0.1), strict=True)
        for record in arm
    ]
    plain, smoothed = smoothing_tables(records)[0].rows
    assert [str(cell) for cell in (plain["10"], smoothed["10"], smoothed["Mean"])] == [
        "60.0 (37.0)",
        "61.0† (39.1)",
        "61.0†",
    ]


def test_the_conditions_mix_their_sources_at_20_to_80_and_leak_no_gold():
    gold = TrainingData(gold=easy_rows(30, 0), dev=easy_rows(30, 1), test=easy_rows(30, 2))
    patterns = [row for row in easy_rows(100, 3) if row.embodied][:20]
    found = conditions(gold, patterns, [*easy_rows(700, 4), *gold.test, *gold.gold], llm_positives=25)
    assert list(found) == list(published.SUPERVISION)
    sources = {}
    for name, data in found.items():
        weak = [*data.weak, *(data.dev if not data.gold else ())]
        embodied = Counter(row.id[0] for row in weak if row.embodied)
        assert len(weak) == 5 * embodied.total() and {row.id[0] for row in weak} <= {"3", "4"}
        sources[name] = (len(data.gold), embodied["3"], embodied["4"])
    assert list(sources.values()) == [
        *[(0, 20, 0), (0, 0, 25), (0, 0, 50), (0, 20, 25)],
        *[(30, 0, 0), (30, 20, 25), (30, 0, 25), (30, 20, 0)],
    ]
    with pytest.raises(EmbodiedError, match="--llm-positives"):
        conditions(gold, patterns, easy_rows(50, 4), llm_positives=25)


def test_settings_are_chosen_on_dev_rows_and_not_on_test_rows():
    common = {"condition": "gold", "rows": 1, "training_rows": 1, "embodied_training_rows": 1}
    scores = {("a", "dev"): 60, ("a", "test"): 90, ("b", "dev"): 70, ("b", "test"): 80}
    records = [
        common | {"choice": choice, "split": split} | dict.fromkeys(LABEL_COLUMNS.values(), score)
        for (choice, split), score in scores.items()
    ]
    assert supervision_table(records).rows[0]["Macro F1"] == Figure(80, 83.5)


def test_the_published_macro_f1_is_the_mean_of_the_two_classes():
    rows = [*published.SUPERVISION.values(), *published.PROMPTING.values(), *published.BASELINES.values()]
    odd = [row for row in rows if abs(row[0] - (row[3] + row[6]) / 2) > 0.2]
    assert odd == [published.BASELINES["Seq2Emo", "Sent"]]  # as the paper prints it


def test_a_name_stays_text_in_a_table():
    assert str(Table("T", [{"Data": "a|b\x1b[2J"}])).splitlines()[-1] == r"| a\|b [2J |"
