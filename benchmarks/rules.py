"""How good extraction's cheap rules are: the sentence splitter, the name rule and the cheer scope.

Usage: python benchmarks/rules.py DATA
"""

import gzip
import re
import sys
import time
from collections import Counter
from itertools import accumulate
from pathlib import Path

import blingfire
import pysbd
from transformers import pipeline

from embodied_core.corpus.sentences import split_sentences, tidy
from embodied_core.evaluation.labelled import read_labelled
from embodied_core.mentions import cheer
from embodied_core.mentions.finder import Finder
from embodied_core.mentions.lexicon import BodyParts
from embodied_core.mentions.matching import Matcher
from embodied_core.mentions.settings import ExtractSettings

NAME_SAMPLE = 400


def paragraphs(conllu):
    with gzip.open(conllu, "rt") as file:
        blocks = re.split(r"^# new(?:par|doc).*", file.read(), flags=re.M)
    return [found for block in blocks if (found := re.findall(r"^# text = (.*)", block, re.M))]


def inner_ends(sentences):
    return set(list(accumulate(len("".join(sentence.split())) for sentence in sentences))[:-1])


def splitters(data):
    candidates = {
        "sentencex (ours)": split_sentences,
        "blingfire": lambda text: blingfire.text_to_sentences(text).split("\n"),
        "pysbd": pysbd.Segmenter(language="en").segment,
    }
    gold = paragraphs(data / "ud-ewt" / "dev.conllu.gz")
    texts = [" ".join(sentences) for sentences in gold]
    for name, split in candidates.items():
        split("Warm up. Twice.")
        start = time.process_time()
        found = [split(text) for text in texts]
        speed = sum(map(len, texts)) / (time.process_time() - start) / 1e6
        pairs = [(inner_ends(ours), inner_ends(right)) for ours, right in zip(found, gold, strict=True)]
        f1 = 200 * sum(len(a & b) for a, b in pairs) / sum(len(a) + len(b) for a, b in pairs)
        print(f"{name}: F1 {f1:.1f} on boundaries inside paragraphs, {speed:.2f} MB/s")


def survival(rows, scope):
    found = Finder.load(ExtractSettings(scope=scope)).find([row.sentence for row in rows]).to_pylist()
    outcomes = Counter()
    by_row = {}
    for mention in found:
        by_row.setdefault(mention["_row"], []).append(mention)
    for number, row in enumerate(rows):
        same = (
            m
            for m in by_row.get(number, [])
            if tidy(row.before + row.word).endswith(m["sentence"][: m["char_end"]])
        )
        outcomes[next((m["excluded_by"] or "kept" for m in same), "not found")] += 1
    return f"{outcomes['kept'] / len(rows):.1%} kept of {len(rows):,}: {dict(outcomes)}"


def names(data):
    """Whether a name stands in a mention's window, by the rule and by the model."""
    tagger = pipeline("ner", "dslim/bert-base-NER", aggregation_strategy="first")
    matcher, outcomes = Matcher(BodyParts.load(), "cheer"), Counter()
    rows = [
        row for row in read_labelled(data / "labelled" / "model-train.jsonl.gz") if len(row.sentence) < 200
    ]
    for row in rows[:: len(rows) // NAME_SAMPLE]:
        for match in list(matcher.matches(tidy(row.sentence)))[:1]:
            window = [*["", *match.before][-cheer.WINDOW - 1 :], "_", *match.after[: cheer.WINDOW]]
            window = [token.partition("'")[0] or token for token in window]
            capitals = {token for token in window[1:] if token.istitle() and token != "I"}
            people = (
                [e["word"] for e in tagger(row.sentence) if e["entity_group"] == "PER"] if capitals else []
            )
            outcomes[cheer.count_names(window) > 0, bool(capitals & set(" ".join(people).split()))] += 1
    agree = (outcomes[True, True] + outcomes[False, False]) / outcomes.total()
    print(f"Names, (rule, model): {dict(outcomes)}; they agree on {agree:.1%} of {outcomes.total()} windows")


if __name__ == "__main__":
    data = Path(sys.argv[1])
    splitters(data)
    ekman = [
        row for split in ("train", "dev") for row in read_labelled(data / "cheer-ekman" / f"{split}.json.gz")
    ]
    print("cheer scope on CHEER-Ekman:", survival(ekman, "cheer"))
    print(
        "broad scope on model-dev:",
        survival(read_labelled(data / "labelled" / "model-dev.jsonl.gz"), "broad"),
    )
    names(data)
