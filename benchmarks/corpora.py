"""Benchmark corpora, made from the blogs and books in the data folder. Each is made once."""

import csv
import shutil
from functools import wraps

import orjson
import pyarrow as pa
import pyarrow.parquet as pq
from isal import igzip

COPIES = 10


def made_once(make):
    @wraps(make)
    def folder(data, work):
        done, partial = work / make.__name__, work / f"{make.__name__}.partial"
        if not done.exists():
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir(parents=True)
            make(data, work, partial)
            partial.rename(done)
        return done

    return folder


def posts(data, pattern="*"):
    for file in sorted((data / "blogs").glob(pattern)):
        with igzip.open(file) as lines:
            yield from map(orjson.loads, lines)


@made_once
def ten_blogs(data, work, folder):
    """A word at the end of each post keeps a copy from being a repeat."""
    for file in sorted((data / "blogs").iterdir()):
        originals = list(posts(data, file.name))
        for copy in range(COPIES):
            rows = (
                post | {"id": f"{post['id']}-{copy}", "text": f"{post['text']} v{copy}"} for post in originals
            )
            (folder / f"{copy}-{file.name}").write_bytes(
                igzip.compress(b"\n".join([*map(orjson.dumps, rows), b""]))
            )


@made_once
def ten_blogs_in_one_file(data, work, folder):
    with (folder / "all.jsonl.gz").open("wb") as whole:
        for file in sorted(ten_blogs(data, work).iterdir()):
            whole.write(file.read_bytes())


@made_once
def blogs_as_csv(data, work, folder):
    with (folder / "blogs.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, next(posts(data)))
        writer.writeheader()
        writer.writerows(posts(data))


@made_once
def blogs_as_parquet(data, work, folder):
    pq.write_table(pa.Table.from_pylist(list(posts(data))), folder / "blogs.parquet")


@made_once
def tiny_files(data, work, folder):
    for number, post in zip(range(20_000), posts(data), strict=False):
        (folder / f"{number}.txt").write_text(post["text"])


@made_once
def tweets(data, work, folder):
    """A million short texts: EmoInt's tweets, each time with another number."""
    files = sorted((data / "emotion" / "emoint").iterdir())
    texts = [line.split("\t")[1] for file in files for line in file.read_text().split("\n") if line]
    rows = ({"id": n, "text": f"{texts[n % len(texts)]} {n}"} for n in range(1_000_000))
    (folder / "tweets.jsonl").write_bytes(b"\n".join(map(orjson.dumps, rows)))


@made_once
def novels(data, work, folder):
    """A hundred hard-wrapped novels: the books, each time with one word changed."""
    books = sorted((data / "books").iterdir())
    for number in range(100):
        text = books[number % len(books)].read_bytes()
        (folder / f"{number}.txt").write_bytes(text.replace(b" morning", b" morning%d" % number))
