"""The cue lists, the real parser and the stage."""

import functools
import hashlib
import http.server
import json
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import fsspec
import pyarrow as pa
import pytest
from conftest import cli, rows_of, write_jsonl
from hypothesis import given
from hypothesis import strategies as st

from embodied_core.errors import EmbodiedError
from embodied_core.evaluation.labelled import read_labelled
from embodied_core.labeling.cues import Cues
from embodied_core.labeling.parser import BUNDLED_PARSER, MAX_WORDS, TOKEN, Parser, Word, parser_id
from embodied_core.labeling.patterns import Match, Unlabelled, label_mentions, match
from embodied_core.mentions.mention import Mention
from embodied_core.store.run import Run
from ray_jobs.extract import extract

CUES = Cues.load()


@pytest.fixture(scope="module")
def parser():
    return Parser()


def test_parses_keep_true_offsets(parser):
    sentence = "😀  She didn’t wash\tthe self-made cup."
    blank, parse, too_long = parser.parse([" ", sentence, "word " * (MAX_WORDS + 1)])
    assert blank == too_long == []
    words = ["😀", "She", "did", "n’t", "wash", "the", "self-made", "cup", "."]
    assert [sentence[word.start : word.end] for word in parse] == words
    assert (parse[7].upos, parse[7].deprel, parse[7].head, parse[4].head) == ("NOUN", "obj", 4, None)


def test_a_folder_at_a_url_parses_like_the_bundled_one(parser):
    fsspec.filesystem("memory").put(f"{BUNDLED_PARSER}/", "/stanza-folder", recursive=True)
    sentences = ["My mouth opened in surprise."]
    assert Parser("memory://stanza-folder").parse(sentences) == parser.parse(sentences)


def test_the_bundled_parser_is_small():
    assert sum(file.stat().st_size for file in Path(BUNDLED_PARSER).rglob("*")) < 15e6


def test_a_bad_parser_folder_is_explained(tmp_path):
    with pytest.raises(EmbodiedError, match=r"no resources\.json"):
        parser_id(str(tmp_path))
    shutil.copy(f"{BUNDLED_PARSER}/resources.json", tmp_path)
    with pytest.raises(EmbodiedError, match="cannot load an English tagger"):
        Parser(str(tmp_path))


def test_stanford_models_are_downloaded_once_a_node(tmp_path):
    """A loopback server offers the bundled models where Stanford's would be, to two processes at once."""
    requests = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    site = shutil.copytree(BUNDLED_PARSER, tmp_path / "site")
    (site / "en/tokenize").mkdir()
    (site / "en/tokenize/ewt.pt").write_bytes(b"never loaded")
    with http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(Handler, directory=site)
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        resources = json.loads((site / "resources.json").read_text()) | {"url": url + "/{lang}/{filename}"}
        for model in site.glob("en/*/ewt.pt"):
            resources["en"][model.parent.name]["ewt"]["md5"] = hashlib.md5(model.read_bytes()).hexdigest()
        (site / "resources_test.json").write_text(json.dumps(resources))
        env = os.environ | {
            "STANZA_RESOURCES_URL": url,
            "STANZA_RESOURCES_VERSION": "test",
            "STANZA_RESOURCES_DIR": str(tmp_path / "cache"),
            "no_proxy": "127.0.0.1",
        }
        code = (
            "from embodied_core.labeling.parser import Parser; assert Parser('stanford').parse(['I ran'])[0]"
        )
        processes = [subprocess.Popen([sys.executable, "-c", code], env=env) for _ in range(2)]
        codes = [process.wait() for process in processes]
        server.shutdown()
    assert codes == [0, 0]
    models = [f"/en/{name}/ewt.pt" for name in ("depparse", "pos", "tokenize")]
    assert sorted(requests) == [*models, "/resources_test.json"]


def test_the_papers_lexicons_are_selected_as_it_does(shared_data):
    lexicons = shared_data / "lexicons"
    cues = Cues.load(nouns=lexicons / "subjclueslen1-HLTEMNLP05.tff", adverbs=lexicons / "wnaffect.tsv")
    assert {"anger", "joy", "excitement"} <= cues.nouns
    assert not {"abandonment", "surprise", "abase"} & cues.nouns  # weak, neutral, a verb
    assert {"angrily", "disgustedly", "shyly", "happily", "sadly", "surprisedly"} <= cues.adverbs
    assert not {"calmly", "jollity"} & cues.adverbs
    with pytest.raises(EmbodiedError, match="not one word"):
        Cues.load(nouns=lexicons / "wnaffect.tsv")


def test_lists_as_users_save_them(tmp_path):
    (tmp_path / "nouns.txt").write_text("\ufeffFear\r\n\r\n Joy, self-pity # mine\r\n")
    table = '"","term","pos","category"\n"1","Sadly","ADV","Sadness"\n"2","calmly","ADV","Calmness"\n'
    (tmp_path / "affect.csv").write_text(table)
    cues = Cues.load(nouns=tmp_path / "nouns.txt", adverbs=tmp_path / "affect.csv")
    assert (cues.nouns, cues.adverbs) == ({"fear", "joy", "self-pity"}, {"sadly"})


@pytest.mark.parametrize(("content", "cause"), [("", "0 cues"), ("stage fright", "not one word")])
def test_a_bad_list_is_explained(tmp_path, content, cause):
    (tmp_path / "list.txt").write_text(content)
    with pytest.raises(EmbodiedError, match=cause):
        Cues.load(nouns=tmp_path / "list.txt")


@given(
    st.sampled_from(["in", "With", "IN"]),
    st.text(" \n,-'é1x", max_size=33),
    st.sampled_from(["fear", "JOY", "Rage"]),
    st.text(" .'é_s", max_size=2),
)
def test_no_parse_matches_a_sentence_that_the_filter_drops(preposition, between, noun, after):
    """Every word gets the relation that is most likely to make a match."""
    sentence = f"hands shook {preposition}{between}{noun}{after}"
    tokens = list(TOKEN.finditer(sentence))
    cue = next((index for index, token in enumerate(tokens) if token[0] == noun), 1)
    links = {0: (1, "nsubj"), cue: (1, "obl"), 1: (None, "root")}
    parse = [Word(t[0], *t.span(), "VERB", *links.get(i, (cue, "case"))) for i, t in enumerate(tokens)]
    outcome = match(Mention(sentence, 0, 5, "hand"), parse, CUES)
    assert CUES.occur_in(pa.array([sentence])) == [True] or outcome == Unlabelled.NO_PATTERN


def test_skipping_sentences_without_a_cue_loses_nothing(parser, shared_data):
    mentions = read_labelled(shared_data / "labelled" / "model-train-enriched.jsonl.gz")[:500]
    parses = parser.parse([mention.sentence for mention in mentions])
    from_all = [match(mention, parse, CUES) for mention, parse in zip(mentions, parses, strict=True)]
    filtered = label_mentions(mentions, parser, CUES)
    matches = [outcome for outcome in filtered if isinstance(outcome, Match)]
    assert matches == [outcome for outcome in from_all if isinstance(outcome, Match)]
    assert matches
    assert filtered.count(Unlabelled.NO_CUE) > 400


def test_the_stage(ray_session, tmp_path):
    texts = [
        "My mouth opened in surprise.",
        "I clapped my hands with great excitement.",
        "I angrily clenched my fists.",
        "I impatiently tapped my finger.",
        "I did not shake my head in anger.",
        "I washed my face.",
        "My hands shook with fear " + "and it went on " * 40,
    ]
    run = extract(write_jsonl(tmp_path / "posts.jsonl", [{"text": text} for text in texts]), tmp_path / "run")

    result = cli("label", "patterns", run.url)

    assert "Labelled 4 of 7 mentions" in result.stdout
    rows = rows_of(run, "pattern_labels")
    assert {(row["masked_sentence"], row["pattern"], row["cue"]) for row in rows} == {
        ("My mouth opened.", "nsubj+obl", "surprise"),
        ("I clapped my hands.", "obj+obl", "excitement"),
        ("I clenched my fists.", "obj+advmod", "angrily"),
        ("I tapped my finger.", "obj+advmod", "impatiently"),
    }
    mentions = {row["mention_id"]: row for row in rows_of(run, "mentions")}
    for row in rows:
        mention = mentions[row["mention_id"]]
        assert (row["label"], row["sentence"]) == ("embodied", mention["sentence"])
        word = mention["sentence"][mention["char_start"] : mention["char_end"]]
        assert row["masked_sentence"][row["masked_start"] : row["masked_end"]] == word
    balance = Run.open(run).require("label patterns").balance["mentions"]
    assert balance == {"embodied": 4, "negated": 1, "no_cue": 1, "too_long": 1}

    written = [os.stat(url).st_mtime_ns for url in run.shards("pattern_labels")]
    assert cli("label", "patterns", run.url).stdout == result.stdout
    assert [os.stat(url).st_mtime_ns for url in run.shards("pattern_labels")] == written

    (tmp_path / "adverbs.txt").write_text("angrily")
    cli("label", "patterns", run.url, "--adverbs", tmp_path / "adverbs.txt", "--parser", BUNDLED_PARSER)
    assert {row["cue"] for row in rows_of(run, "pattern_labels")} == {"surprise", "excitement", "angrily"}
