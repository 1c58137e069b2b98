"""Train the bundled Stanza tagger and parser on the English Web Treebank.

    python recipes/train_parser.py tagger DATA/ud-ewt OUT
    python recipes/train_parser.py parser DATA/ud-ewt OUT
    python recipes/train_parser.py score DATA/ud-ewt OUT

The first two can run at the same time. OUT becomes a Stanza resources folder.

The networks and file format are Stanza's. The loop is ours, because Stanza's has no learning-rate decay and
is several times slower on a CPU.
"""

import argparse
import gzip
import itertools
import random
import re
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from stanza.models import parser as parser_cli
from stanza.models import tagger as tagger_cli
from stanza.models.common.doc import Document
from stanza.models.depparse import data as parser_data
from stanza.models.depparse import trainer as parser_trainer
from stanza.models.pos import data as tagger_data
from stanza.models.pos import trainer as tagger_trainer
from stanza.utils.conll import CoNLL
from torch.nn.utils.rnn import PackedSequence

from embodied_core.labeling.parser import Parser
from embodied_core.store.files import write_json

Sentence = list[dict[str, Any]]

COMMON = """--lang en --shorthand en_ewt --no_pretrain --cpu --word_cutoff 2 --augment_nopunct 0
    --char_emb_dim 32 --char_hidden_dim 64 --transformed_dim 64 --word_emb_dim 64"""
TAGGER = """--share_hid --char_bidirectional --hidden_dim 128 --deep_biaff_hidden_dim 128
    --dropout 0.25 --word_dropout 0.05"""
PARSER = """--no_char --no_ufeats --no_linearization --no_distance --hidden_dim 160 --num_layers 3
    --deep_biaff_hidden_dim 100 --tag_emb_dim 48 --dropout 0.25 --word_dropout 0.15"""
PACKAGE = {"tokenize": "ewt", "pos": "ewt", "lemma": "identity", "depparse": "ewt"}
RESOURCES: dict[str, Any] = {
    "en": {"packages": {"default": PACKAGE}} | {name: {model: {}} for name, model in PACKAGE.items()}
}
WORDS_PER_BATCH = 800
LEARNING_RATE = 3e-3


def read_treebank(path: Path) -> list[Sentence]:
    """Words as the pipeline will see them: each is its own lemma and has no features."""
    sentences, _, _ = CoNLL.conll2dict(input_str=gzip.decompress(path.read_bytes()).decode())
    kept = ("id", "upos", "xpos", "head", "deprel")
    return [
        [
            {"text": word["text"][:20], "lemma": word["text"][:20]} | {key: word[key] for key in kept}
            for word in sentence
            if len(word["id"]) == 1
        ]
        for sentence in sentences
    ]


def use_dense_kernels(highway: Any) -> None:
    """Packed sequences miss the fast CPU kernel. Batches of equal length need no packing."""
    for layer in highway.lstm:

        def forward(packed: PackedSequence, lengths: list[int], state: Any, lstm: Any = layer.lstm) -> Any:
            output, state = lstm(packed.data.view(lengths[0], len(lengths), -1).transpose(0, 1), state)
            return PackedSequence(output.transpose(0, 1).flatten(0, 1), packed.batch_sizes), state

        layer.forward = forward


def equal_length_batches(lengths: list[int]) -> Iterator[list[int]]:
    """Indices of sentences, reshuffled for every epoch, without end."""
    while True:
        batches = []
        order = sorted(random.sample(range(len(lengths)), len(lengths)), key=lengths.__getitem__)
        for length, group in itertools.groupby(order, key=lengths.__getitem__):
            indices = list(group)
            parts = -(-len(indices) * length // WORDS_PER_BATCH)
            batches += [indices[part::parts] for part in range(parts)]
        yield from random.sample(batches, len(batches))


def fit(model: Any, lengths: list[int], loss_of: Callable[[list[int]], Any], *, minutes: float) -> None:
    """Adam for `minutes` of CPU time, while the learning rate falls to zero."""
    optimizer = torch.optim.AdamW(model.parameters(), betas=(0.9, 0.98), weight_decay=0.02, fused=True)
    for embedding in model.modules():
        if isinstance(embedding, torch.nn.Embedding):
            embedding.weight.data *= 0.3  # Smaller vectors forget their random start sooner.
    model.train()
    start, words = time.process_time(), 0
    for step, batch in enumerate(equal_length_batches(lengths), 1):
        left = 1 - (time.process_time() - start) / (60 * minutes)
        if left <= 0:
            return
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * min(step / 100, 1, 1.4 * left)
        size = len(batch) * lengths[batch[0]]
        with torch.autocast("cpu", torch.bfloat16):
            loss = loss_of(batch)
        optimizer.zero_grad()
        (loss * size / WORDS_PER_BATCH).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0, foreach=True)
        optimizer.step()
        words += size
        if step % 100 == 0:
            print(
                f"{1 - left:.1%}: epoch {words / sum(lengths):.1f}, loss {loss.item():.3f}", file=sys.stderr
            )


def save(trainer: Any, out: Path, processor: str) -> None:
    path = out / "en" / processor / "ewt.pt"
    path.parent.mkdir(parents=True, exist_ok=True)
    trainer.model.half()  # Halves the file; Stanza loads it into float32.
    trainer.save(str(path))
    write_json(out / "resources.json", RESOURCES)


def train_tagger(sentences: list[Sentence], out: Path, *, minutes: float) -> None:
    args = tagger_cli.parse_args(f"{COMMON} {TAGGER}".split())
    data = tagger_data.Dataset(Document(sentences), args, None)
    trainer = tagger_trainer.Trainer(args=args, vocab=data.vocab, device="cpu")
    use_dense_kernels(trainer.model.taggerlstm)
    # Packed, oddly shaped products are slower in bfloat16.
    characters = trainer.model.charmodel
    characters.forward = torch.autocast("cpu", enabled=False)(characters.forward)
    collate = data.to_loader().collate_fn
    samples = [data[index] for index in range(len(data))]

    def loss_of(batch: list[int]) -> Any:
        inputs, _, *rest = tagger_trainer.unpack_batch(collate([samples[index] for index in batch]), "cpu")
        return trainer.model(*inputs, *rest)[0]

    fit(trainer.model, [len(sentence) for sentence in sentences], loss_of, minutes=minutes)
    save(trainer, out, "pos")


def train_parser(sentences: list[Sentence], out: Path, *, minutes: float) -> None:
    args = parser_cli.parse_args(f"{COMMON} {PARSER}".split())
    data = parser_data.Dataset(Document(sentences), args, None)
    trainer = parser_trainer.GraphTrainer(args=args, vocab=data.vocab, device="cpu", build_optimizer=False)
    use_dense_kernels(trainer.model.parserlstm)
    tags_of_word: dict[int, list[tuple[int, int]]] = {}
    for record in data.data:
        for word, upos, xpos in zip(record[0], record[2], record[3], strict=True):
            tags_of_word.setdefault(word, []).append((upos, xpos))

    def with_tagging_errors(record: list[Any]) -> list[Any]:
        # A parser that only sees gold tags trusts them too much: borrow some from other uses of the word.
        tags = [
            random.choice(tags_of_word[word]) if random.random() < 0.35 else (upos, xpos)
            for word, upos, xpos in zip(record[0], record[2], record[3], strict=True)
        ]
        return [*record[:2], *map(list, zip(*tags, strict=True)), *record[4:]]

    def loss_of(batch: list[int]) -> Any:
        collated = parser_data.DataLoader.collate([with_tagging_errors(data[index]) for index in batch])
        inputs, _, *rest = parser_trainer.unpack_batch(collated, "cpu")
        return trainer.model.loss(*inputs, *rest)[0]

    fit(trainer.model, data.lengths, loss_of, minutes=minutes)
    save(trainer, out, "depparse")


def score(treebank: Path, folder: Path) -> None:
    """Gold words, predicted tags. As in the CoNLL 2018 task, punctuation counts and subtypes do not."""
    parser = Parser(str(folder))
    for split in ("dev", "test"):
        sentences = read_treebank(treebank / f"{split}.conllu.gz")
        texts = [" ".join(word["text"].replace(" ", "") for word in sentence) for sentence in sentences]
        parses = parser.parse(texts, token=re.compile("[^ ]+"))
        upos = uas = las = words = 0
        for sentence, parse in zip(sentences, parses, strict=True):
            for gold, word in zip(sentence, parse, strict=True):
                attached = int(gold["head"]) == (0 if word.head is None else word.head + 1)
                words += 1
                upos += gold["upos"] == word.upos
                uas += attached
                las += attached and gold["deprel"].partition(":")[0] == word.relation
        print(
            f"{split}: UPOS {upos / words:.1%}, UAS {uas / words:.1%}, LAS {las / words:.1%}, {words:,} words"
        )


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    cli.add_argument("part", choices=["tagger", "parser", "score"])
    cli.add_argument("treebank", type=Path, help="folder that holds train, dev and test.conllu.gz")
    cli.add_argument("out", type=Path)
    cli.add_argument("--minutes", type=float, help="CPU time (default: 10 for the tagger, 21 for the parser)")
    args = cli.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    random.seed(0)
    if args.part == "score":
        return score(args.treebank, args.out)
    train, minutes = (train_tagger, 10) if args.part == "tagger" else (train_parser, 21)
    train(read_treebank(args.treebank / "train.conllu.gz"), args.out, minutes=args.minutes or minutes)


if __name__ == "__main__":
    main()
