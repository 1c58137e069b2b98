"""The product beside its peers, on the same input: whole-process times, peak memory and ratios.

Usage: python benchmarks/speed.py DATA WORK [PART...]

WORK keeps the corpora that are made from DATA, about 3 GB. With no PART, all are run.
"""

import json
import shutil
import sys
from pathlib import Path

import corpora
from measure import EMBODIED, compare, measure

HERE = Path(__file__).parent
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


def fresh(work, name="run"):
    shutil.rmtree(work / name, ignore_errors=True)
    return work / name


def show(title, *command, **options):
    result = measure(*command, **options)
    print(f"{title}: {result}", flush=True)
    return result


def datatrove(title, corpus, work):
    return show(f"datatrove, {title}", sys.executable, HERE / "datatrove_peer.py", corpus, fresh(work))


def extract(data, work):
    def ours(title, corpus):
        return show(
            f"extract --scope cheer, {title}",
            *EMBODIED,
            "extract",
            corpus,
            "--scope=cheer",
            "-o",
            fresh(work),
        )

    once = ours("blogs", data / "blogs")
    many = ours("ten blogs", corpora.ten_blogs(data, work))
    single = ours("ten blogs in one file", corpora.ten_blogs_in_one_file(data, work))
    for title, tenfold in (("many files", many), ("one file", single)):
        slower, larger = tenfold.seconds / once.seconds, tenfold.peak_gb / once.peak_gb
        print(f"  {title}: {slower:.1f} times the time, {larger:.2f} times the memory")
    peer = datatrove("ten blogs", corpora.ten_blogs(data, work), work)
    compare("extract", many.seconds, peer.seconds, 2)


def scan(data, work):
    filtering = datatrove("blogs", data / "blogs", work).seconds
    run = fresh(work, "blogs")
    ours = show("scan, blogs", *EMBODIED, "scan", data / "blogs", "-o", run)
    bert = float(measure(sys.executable, HERE / "bert_peer.py", run).output)
    compare("scan", ours.seconds, filtering + bert, 100)


def patterns(data, work):
    measure(*EMBODIED, "extract", data / "blogs", "-o", fresh(work))
    print(measure(sys.executable, HERE / "patterns.py", work / "run").output)


def train(data, work):
    rows, dev = (data / "labelled" / f"model-{split}.jsonl.gz" for split in ("train", "dev"))
    options = ["--weak", rows, "--dev", dev, "--encoder", ENCODER, "--epochs", 1]
    ours = show("train", *EMBODIED, "train", *options, "-o", fresh(work, "model"))
    peer = show("Trainer", sys.executable, HERE / "trainer_peer.py", ENCODER, rows, dev, fresh(work))
    compare("train", ours.seconds, peer.seconds, 2)
    ours_f1 = json.loads((work / "model" / "metrics.json").read_text())["epochs"][-1]["macro_f1"]
    print(f"  dev macro F1 before calibration: {ours_f1:.1f} against {float(peer.output.split()[-1]):.1f}")


def start(data, work):
    example = HERE.parent / "examples" / "posts.jsonl"
    show("scan, the example corpus", *EMBODIED, "scan", example, "-o", fresh(work))
    program = "import sys, embodied; embodied.scan(*sys.argv[1:])"
    show("the same from Python", sys.executable, "-c", program, example, fresh(work))
    for arguments in (
        ["classify", "My heart raced."],
        ["--help"],
        ["sql", work / "run", "rate_by_body_part"],
    ):
        print(f"{arguments[0]}: {min(measure(*EMBODIED, *arguments).seconds for _ in range(3)):.2f} s")


def inputs(data, work):
    show("extract, blogs", *EMBODIED, "extract", data / "blogs", "-o", fresh(work))
    for make in (
        corpora.blogs_as_csv,
        corpora.blogs_as_parquet,
        corpora.tiny_files,
        corpora.tweets,
        corpora.novels,
    ):
        show(f"extract, {make.__name__}", *EMBODIED, "extract", make(data, work), "-o", fresh(work))
    show("scan, the two books", *EMBODIED, "scan", data / "books", "-o", fresh(work))


def cores(data, work):
    for command in ("extract", "scan"):
        arguments = [*EMBODIED, command, data / "blogs", "-o"]
        one = show(
            f"{command}, 1 core",
            "env",
            'RAY_OVERRIDE_RESOURCES={"CPU":1}',
            *arguments,
            fresh(work),
            cores={0},
        )
        two = show(f"{command}, 2 cores", *arguments, fresh(work), cores={0, 1})
        print(f"  {one.seconds / two.seconds:.2f} times as fast")


def floors(data, work):
    print(measure(sys.executable, HERE / "floors.py", data / "blogs").output)


PARTS = {part.__name__: part for part in (start, extract, scan, patterns, train, inputs, cores, floors)}

if __name__ == "__main__":
    data, work = (Path(argument).resolve() for argument in sys.argv[1:3])
    work.mkdir(parents=True, exist_ok=True)
    for name in sys.argv[3:] or PARTS:
        PARTS[name](data, work)
