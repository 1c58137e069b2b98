"""The paper's classifier: bert-base-uncased in transformers, on context and sentence, sorted by length.

Usage: python benchmarks/bert_peer.py RUN

It prints the seconds that the run's kept mentions would take, from a random sample. Loading is not counted.
"""

import random
import sys
import time

import torch
from transformers import AutoModel, AutoTokenizer

from embodied_core.model.settings import PAPER
from embodied_core.store.run import Run
from embodied_core.store.shards import as_mentions, kept, read_shard

SAMPLE = 320

if __name__ == "__main__":
    mentions = [
        row for url in Run.open(sys.argv[1]).shards("mentions") for row in as_mentions(kept(read_shard(url)))
    ]
    tokenizer = AutoTokenizer.from_pretrained(PAPER.encoder, truncation_side="left")
    model = AutoModel.from_pretrained(PAPER.encoder).eval()
    texts = [
        f"{' '.join(row.context)} [CLS] {row.sentence}" for row in random.Random(0).sample(mentions, SAMPLE)
    ]
    start = time.perf_counter()
    ids = sorted(tokenizer(texts, truncation=True, max_length=PAPER.max_length)["input_ids"], key=len)
    with torch.inference_mode():
        for first in range(0, SAMPLE, PAPER.batch_size):
            model(**tokenizer.pad({"input_ids": ids[first : first + PAPER.batch_size]}, return_tensors="pt"))
    print((time.perf_counter() - start) / SAMPLE * len(mentions))
