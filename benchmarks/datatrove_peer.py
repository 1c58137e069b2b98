"""The peer for `extract --scope cheer`: datatrove with a regex pre-filter, sentencex and a Parquet writer.

Usage: python benchmarks/datatrove_peer.py CORPUS_FOLDER OUTPUT_FOLDER
"""

import re
import sys
from pathlib import Path

import sentencex
from datatrove.data import Document
from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline.filters import LambdaFilter
from datatrove.pipeline.readers import JsonlReader
from datatrove.pipeline.writers import ParquetWriter

from embodied_core.mentions.lexicon import BodyParts

MENTION = re.compile(rf"\b(?:my|his|her) ({'|'.join(BodyParts.load().forms)})\b", re.I)


def has_mention(document):
    return MENTION.search(document.text) is not None


def mentions(documents, rank=0, world_size=1):
    for document in documents:
        sentences = sentencex.segment("en", document.text)
        for index, sentence in enumerate(sentences):
            for match in MENTION.finditer(sentence):
                found = {"char_start": match.start(1), "char_end": match.end(1)}
                found["context"] = " ".join(sentences[max(index - 3, 0) : index])
                yield Document(sentence, f"{document.id}:{index}:{match.start(1)}", metadata=found)


if __name__ == "__main__":
    corpus, output = sys.argv[1], Path(sys.argv[2])
    steps = [
        JsonlReader(corpus),
        LambdaFilter(has_mention),
        mentions,
        ParquetWriter(str(output / "mentions")),
    ]
    LocalPipelineExecutor(
        steps, tasks=2, workers=2, start_method="fork", logging_dir=str(output / "logs")
    ).run()
