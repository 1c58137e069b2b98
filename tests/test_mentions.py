import pytest
from hypothesis import given
from hypothesis import strategies as st

from embodied_core.corpus.cleaning import clean
from embodied_core.corpus.sentences import MAX_SENTENCE_CHARS, split_sentences, tidy
from embodied_core.errors import EmbodiedError
from embodied_core.evaluation.labelled import read_labelled
from embodied_core.mentions.finder import Finder
from embodied_core.mentions.lexicon import BodyParts
from embodied_core.mentions.matching import Matcher
from embodied_core.mentions.settings import ExtractSettings


def find(text, **settings):
    return Finder.load(ExtractSettings(**settings)).find([clean(text)]).to_pylist()


def word(mention):
    return mention["sentence"][mention["char_start"] : mention["char_end"]]


def test_the_default_list_is_the_papers_56_parts():
    parts = BodyParts.load()
    assert len(set(parts.forms.values())) == 56
    assert [parts.part_of(form) for form in ("Feet", "teeth", "calves", "bellies")] == [
        "foot",
        "tooth",
        "calf",
        "belly",
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("She hid her trembling hands.", [("hands", "her")]),
        ("John’s fists clenched.", [("fists", "John's")]),
        ("The boys' eyes shone.", [("eyes", "boys'")]),
        ("I saw your big, brown eyes.", [("eyes", "your")]),
        ("MY HANDS AND FEET FROZE", [("HANDS", "my"), ("FEET", "my")]),
        ("He rubbed her back.", [("back", "her")]),
        ("My lower back aches.", [("back", "my")]),
        ("John's back ached.", [("back", "John's")]),
        ("It made her face burn.", [("face", "her")]),
        ("The head of the company spoke.", []),
        ("My dad shook hands with him.", []),
        ("Let's face it, it's heart breaking.", []),
        ("I took my keys and head out.", []),
    ],
)
def test_broad_scope_takes_any_possessor(text, expected):
    assert [(word(m), m["possessor"]) for m in find(text) if not m["excluded_by"]] == expected


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("I called her back.", "not_body_part"),
        ("We sat in my back yard.", "not_body_part"),
        ("I got my voice back.", "not_body_part"),
        ("John's back from Paris.", "not_body_part"),
        ("I lost my heart-shaped box.", "not_body_part"),
        ("It made her face the truth.", "not_body_part"),
        ("After sex my legs ached.", "sexual_content"),
        ("In Sussex my legs ached.", None),
    ],
)
def test_each_exclusion_has_its_reason(text, reason):
    assert [m["excluded_by"] for m in find(text)] == [reason]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("Kurt rolled his eyes.", None),
        ("Then Mary Jones bit her lip.", None),
        ("Suddenly my heart raced.", None),
        ("Tears filled my eyes and I wept.", None),
        ("Kurt touched my face.", "several_people"),
        ("She touched my face.", "several_people"),
        ("She slapped his face.", "several_people"),
        ("Kurt took his hand and Blaine smiled.", "several_people"),
        ("We laughed until my ribs hurt.", "plural_pronoun"),
        ("They left early, and much later on my head hurt.", None),
    ],
)
def test_cheer_scope_is_one_persons_own_part(text, reason):
    (mention,) = find(text, scope="cheer")
    assert mention["excluded_by"] == reason
    assert [m["in_cheer_scope"] for m in find(text)] == [reason is None]


def test_cheer_scope_needs_the_pronoun_directly_before():
    text = "Her trembling hands held your face."
    assert find(text, scope="cheer") == []
    assert [m["in_cheer_scope"] for m in find(text)] == [False, False]


def test_cheer_scope_keeps_the_papers_own_rows(shared_data):
    rows = [
        row
        for split in ("train", "dev")
        for row in read_labelled(shared_data / "cheer-ekman" / f"{split}.json.gz")
    ]
    found = Finder.load(ExtractSettings(scope="cheer")).find([row.sentence for row in rows]).to_pylist()
    kept = {(m["_row"], m["body_part"]) for m in found if not m["excluded_by"]}
    assert sum((number, row.body_part) in kept for number, row in enumerate(rows)) >= 0.95 * len(rows)


def test_context_is_three_sentences_of_the_same_document():
    texts = ["One. Two came. Three came. Four came. My heart raced.", "My knees shook."]
    first, second = Finder.load(ExtractSettings()).find(texts).to_pylist()
    assert first["context"] == ["Two came.", "Three came.", "Four came."]
    assert second["context"] == []


@pytest.mark.parametrize(
    ("markup", "sentence"),
    [
        (
            "<p>Title</p><p>My <b>heart</b>&nbsp;raced &amp;amp; how.</p><script>my eyes</script>",
            "My heart raced & how.",
        ),
        ("I <3 it and x <y so my heart raced <sigh>", "I <3 it and x <y so my heart raced <sigh>"),
        ("this&nothing made my  urlLink heart race", "this&nothing made my heart race"),
        ("😀 “İİİ” my\u200b heart raced", "😀 “İİİ” my heart raced"),
        (
            "A line that runs on until it reaches her\r\nHeart, which it then leaves again at once.",
            "A line that runs on until it reaches her Heart, which it then leaves again at once.",
        ),
        ("CHAPTER 1\n\nMy heart raced.", "My heart raced."),
    ],
)
def test_sentences_are_clean_and_offsets_right(markup, sentence):
    (mention,) = find(markup)
    assert (mention["sentence"], word(mention).lower()) == (sentence, "heart")


def test_a_post_with_no_full_stop_loses_no_mention():
    mentions = find("so then my heart raced and i went on and on " * 500)
    assert len(mentions) == 500
    assert max(len(m["sentence"]) for m in mentions) <= MAX_SENTENCE_CHARS


def test_users_own_lists(tmp_path):
    (tmp_path / "parts.txt").write_text("Gut\r\nfeet\r\n\r\nindex finger\r\n", "utf-16")
    (tmp_path / "liwc.dic").write_text("%\n1\tfunct\n149\tsexual\n%\nthe\t1\nsmooch*\t1\t149\n")
    lists = {"body_parts": tmp_path / "parts.txt", "sexual_words": tmp_path / "liwc.dic"}
    found = find("The fear hit my guts, my heart and my foot. Smooching hurt my index finger.", **lists)
    assert [(m["body_part"], m["excluded_by"]) for m in found] == [
        ("gut", None),
        ("foot", None),
        ("index finger", "sexual_content"),
    ]


@pytest.mark.parametrize("content", ["", "(.*)+\n"])
def test_a_bad_list_is_refused(tmp_path, content):
    (tmp_path / "parts.txt").write_text(content)
    with pytest.raises(EmbodiedError, match=r"parts\.txt"):
        BodyParts.load(tmp_path / "parts.txt")


PIECES = [
    "my",
    "Her",
    "John's",
    "boys’",
    "its",
    "big",
    "cold,",
    "and",
    "eyes",
    "HEART",
    "feet",
    "back",
    "İ",
    "😀",
    ".",
    "“",
    "\n",
    "é",
    "'s",
]


@given(st.lists(st.sampled_from(PIECES), max_size=30).map(" ".join), st.sampled_from(["broad", "cheer"]))
def test_the_cheap_test_loses_nothing_and_offsets_hold(text, scope):
    parts = BodyParts.load()
    slow = [
        m.body_part
        for sentence in split_sentences(text)
        for m in Matcher(parts, scope).matches(tidy(sentence))
    ]
    found = find(text, scope=scope)
    assert [m["body_part"] for m in found] == [parts.part_of(word(m)) for m in found] == slow


@given(st.text())
def test_splitting_keeps_every_character(text):
    assert "".join("".join(split_sentences(text)).split()) == "".join(text.split())
