"""The tutorial's commands, as it prints them."""

import json
import re
import shlex
from pathlib import Path

import openpyxl
from conftest import EXAMPLE_CORPUS, ROOT, cli

import embodied


def fill_in_sheets():
    """Both annotators hold that hearts and eyes, and nothing else, are embodied."""
    for path in Path("sheets").glob("*.xlsx"):
        book = openpyxl.load_workbook(path)
        for _, _, sentence, label, *_ in book["Rows"].iter_rows(min_row=2):
            label.value = "embodied" if re.search(r"\[\[(heart|eye)", str(sentence.value)) else "neutral"
        book.save(path)


def test_the_tutorial_ends_in_a_corrected_rate(ray_session, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("texts").mkdir()
    for post in map(json.loads, EXAMPLE_CORPUS.read_text().splitlines()):
        Path("texts", f"{post['id']}.txt").write_text(post["text"])

    for line in re.findall(r"^embodied (.*)", (ROOT / "docs" / "tutorial.md").read_text(), re.M):
        result = cli(*shlex.split(line))
        assert result.exit_code == 0, (line, result.output)
        if line.startswith("annotate export"):
            fill_in_sheets()

    (corrected,) = json.loads(result.stdout)
    share = "SELECT avg((body_part IN ('heart', 'eye'))::INT) AS share FROM results"
    truth = embodied.query("runs/mine", share)["share"][0].as_py()
    assert 0 < corrected["labelled"] < corrected["mentions"]
    assert 0 <= corrected["rate_low"] < truth < corrected["rate_high"] < 1
    assert "corrected" in Path("runs/mine/report.html").read_text()
