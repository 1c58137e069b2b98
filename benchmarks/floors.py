"""Each stage's CPU time in one process, beside its floor: decompression, or matrix multiplication.

Usage: python benchmarks/floors.py FOLDER_OF_GZIPPED_JSON_LINES
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import onnxruntime
import pyarrow as pa
from isal import igzip

from embodied_core.corpus.documents import read_chunks, to_documents
from embodied_core.corpus.listing import find_files
from embodied_core.mentions.finder import Finder
from embodied_core.mentions.settings import ExtractSettings
from embodied_core.model.classifier import Classifier, sigmoid
from embodied_core.model.folder import ONNX, resolve
from embodied_core.store.shards import as_mentions, kept

SAMPLE = 4000


def timed(work):
    began = time.process_time()
    return work(), time.process_time() - began


def extract(files, settings):
    finder = Finder.load(settings)
    documents = (to_documents(chunk, settings) for chunk in read_chunks(files, settings))
    return pa.concat_tables(finder.find(chunk.texts, chunk.utf8) for chunk in documents)


def multiplying_seconds(windows):
    """By ONNX Runtime's own profiler, on a tenth of the windows."""
    with tempfile.TemporaryDirectory() as scratch:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.enable_profiling, options.profile_file_prefix = (
            1,
            True,
            f"{scratch}/ops",
        )
        session = onnxruntime.InferenceSession(f"{resolve(None)}/{ONNX}", options)
        for window in windows[::10]:
            session.run(None, {"ids": [window.ids]})
        events = json.loads(Path(session.end_profiling()).read_text())
    return sum(event["dur"] for event in events if "MatMul" in event["args"].get("op_name", "")) * 10 / 1e6


if __name__ == "__main__":
    files = find_files(sys.argv[1:])[0]
    _, floor = timed(lambda: sum(len(igzip.decompress(Path(file.url).read_bytes())) for file in files))
    for scope in ("cheer", "broad"):
        found, seconds = timed(lambda scope=scope: extract(files, ExtractSettings(scope=scope)))
        print(
            f"extract, {scope}: {seconds:.1f} s, {seconds / floor:.1f} times the {floor:.2f} s of decompression"
        )

    mentions, classifier = as_mentions(kept(found))[:SAMPLE], Classifier.load()
    _, seconds = timed(lambda: classifier.predict(mentions))
    passed = sigmoid(classifier.screen.logits(mentions)) >= classifier.screen.cut
    floor = multiplying_seconds(
        classifier.windows.encode([m for m, on in zip(mentions, passed, strict=True) if on])
    )
    print(
        f"predict: {len(mentions) / seconds:.0f} mentions a second; the screen dismisses {1 - passed.mean():.0%}"
    )
    print(f"predict: {seconds:.1f} s, {seconds / floor:.1f} times the {floor:.1f} s of matrix multiplication")
