"""The report, in headless Chromium."""

import csv
import json
import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest
from analysed import add_gold, interval, make_known, mention, store, store_sentences
from conftest import cli
from playwright.sync_api import sync_playwright

from embodied_core.analysis.report import write_report
from embodied_core.analysis.session import query
from embodied_core.errors import EmbodiedError
from embodied_core.mentions.lexicon import BodyParts

MARKUP = "</script><img src=x onerror=document.title='hit'><!-- {{ 7*7 }} &amp; \u2028 \x07"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser):
    """Opens a report offline. An error in the page, or a request for anything else, fails the test."""
    faults, context = [], browser.new_context(offline=True)
    context.set_default_timeout(180_000)

    def visit(path, width=1280):
        page, url = context.new_page(), Path(path).as_uri()
        page.set_viewport_size({"width": width, "height": 900})
        page.on("pageerror", faults.append)
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda request: request.url == url or faults.append(request.url))
        page.goto(url)
        return page

    yield visit
    context.close()
    assert faults == []


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    made = make_known(
        tmp_path_factory.mktemp("known"),
        email=[f"secret{n}@example.org" for n in range(40)],
        documents_each=2,
        mentions_each=(4, 14),
    )
    write_report(made.run)
    return made


def report_of(known):
    return known.run.path("report.html")


def download(page, selector):
    with page.expect_download() as started:
        page.click(selector)
    return started.value.path()


def sentences(page):
    return page.locator("#sentences li > p").all_text_contents()


def test_the_figures_are_the_queries(known, visit):
    page, expected = visit(report_of(known)), interval(known.rows)
    assert page.locator("dt").all_inner_texts() == [
        f"{expected['mentions']:,}",
        f"{expected['embodied']:,}",
        f"{expected['rate']:.1%}",
    ]
    assert f"{expected['rate_low']:.1%} to {expected['rate_high']:.1%}" in page.inner_text("header")
    assert f"clustering in {expected['clusters']} authors" in page.inner_text("#methods")
    assert page.locator("[data-name]").evaluate_all("all => all.map(figure => figure.dataset.name)") == [
        *("rate_by_body_part", "emotion_by_body_part", "rate_by_gender", "compare_groups", "rate_by_age"),
        *("rate_by_possessor", "rate_by_month", "rate_by_position", "funnel", "expressions"),
    ]
    with open(download(page, "[data-name=rate_by_gender] a"), encoding="utf-8-sig") as file:
        saved = {row["value"]: float(row["rate_low"]) for row in csv.DictReader(file)}
    rows = query(known.run, "rate_by", field="gender").to_pylist()
    assert saved == pytest.approx({row["value"]: row["rate_low"] for row in rows})


def test_a_click_on_a_part_shows_its_sentences(known, visit):
    page = visit(report_of(known))
    page.click("[data-view=fear]")
    page.click("[data-spot=hand]")
    fitting = [
        row["sentence"] for row in known.rows if (row["body_part"], row["emotion"]) == ("hand", "fear")
    ]
    assert len(sentences(page)) == min(len(fitting), 8) > 0 and set(sentences(page)) <= set(fitting)
    assert set(page.locator("#sentences mark").all_inner_texts()) == {"hand"}
    assert page.inner_text("#detail").startswith(f"{len(fitting)} of ")
    page.click("#sentences summary")
    assert "It was late." in page.inner_text("#sentences li")

    page.click("#body [data-glow=leg] ellipse", position={"x": 30, "y": 70}, force=True)
    assert (sentences(page), page.inner_text("#detail")) == ([], "No embodied mention.")
    page.select_option("#part", "heart")
    assert set(page.locator("#sentences mark").all_inner_texts()) == {"heart"}
    page.click("[data-cell=eye][data-emotion=sadness]")
    assert (page.input_value("#part"), page.inner_text("#view-name")) == ("eye", "Sadness")


def test_a_part_is_brighter_the_more_it_has(known, visit):
    page = visit(report_of(known))

    def levels():
        return {
            part: int(page.get_attribute(f"#body [data-glow={part}]", "fill")[1:3], 16) - 128
            for part in ("eye", "heart", "hand", "foot")
        }

    for view in ("all", "fear"):
        page.click(f"[data-view={view}]")
        counts = Counter(
            row["body_part"] for row in known.rows if row["embodied"] and view in ("all", row["emotion"])
        )
        assert levels() == {
            part: pytest.approx(127 * (counts[part] / max(counts.values())) ** 0.5, abs=1)
            for part in levels()
        }
    page.click("[data-measure=association]")
    assert levels()["heart"] > 0 == levels()["foot"] > levels()["eye"]
    assert "Log odds of fear" in page.inner_html("[data-legend]:visible")


def test_every_body_part_has_a_place_that_can_be_clicked(known, visit):
    page = visit(report_of(known))
    page.locator("#body").scroll_into_view_if_needed()
    reached = page.locator("[data-spot]").evaluate_all(
        """spots => spots.map(spot => {
            const box = spot.getBoundingClientRect();
            return document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2).dataset.spot;
        })"""
    )
    assert sorted(reached) == sorted(set(BodyParts.load().forms.values()))


@pytest.mark.parametrize(
    ("name", "words"), [("body_map", "heart"), ("body_maps", "Sadness"), ("rate_by_month", "2003-01")]
)
def test_a_figure_is_saved_as_an_svg_that_stands_alone(known, visit, name, words):
    saved = download(visit(report_of(known)), f"[data-save={name}]").read_text("utf-8")
    root = ElementTree.fromstring(saved)
    assert root.tag == "{http://www.w3.org/2000/svg}svg" and words in "".join(root.itertext())
    assert set(re.findall(r"url\(#([^)]+)\)", saved)) <= {element.get("id") for element in root.iter()}


def test_it_is_legible_on_a_phone_and_in_print(known, visit):
    page = visit(report_of(known), width=360)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    overflowing = """figures => figures.flatMap(svg => [...svg.querySelectorAll("text")].filter(text => {
        const [inner, outer] = [text, svg].map(element => element.getBoundingClientRect());
        return inner.width && (inner.left < outer.left - 1 || inner.right > outer.right + 1 || inner.height < 9);
    }).map(text => text.textContent))"""
    assert page.locator("svg").evaluate_all(overflowing) == []
    page.emulate_media(media="print")
    assert page.locator(".save:visible").count() == 0 and page.is_visible("#body svg")


def test_corpus_text_stays_text(tmp_path, visit):
    values = [MARKUP[:30], "=1+1"]
    documents = [{"doc_id": f"{MARKUP}{n}", "words": 9, '<b>"kind"': values[n % 2]} for n in range(8)]
    mentions = [
        mention(
            f"{MARKUP} my [heart] {MARKUP}",
            row["doc_id"],
            context=[MARKUP],
            possessor=row["doc_id"][-1] + "<i>\x07",
            body_part="constructor",
        )
        for row in documents
    ]
    page = visit(write_report(store(tmp_path, documents, mentions), title=MARKUP))
    assert page.locator("img, b, i").count() == 0 and page.title() != "hit"
    assert set(sentences(page)) == {f"{MARKUP} my heart {MARKUP}"}
    assert page.locator("details p").first.text_content() == MARKUP
    assert "\n'=1+1," in download(page, "[data-name*=kind] a").read_text("utf-8")
    assert "<i>" in "".join(
        ElementTree.parse(download(page, "[data-save=rate_by_possessor]")).getroot().itertext()
    )


def test_a_report_without_sentences_quotes_nothing(known, tmp_path, visit):
    assert cli("report", known.run.url, "--no-sentences", "-o", tmp_path / "share.html").exit_code == 0
    html, quoted = (tmp_path / "share.html").read_text("utf-8"), Path(report_of(known)).read_text("utf-8")
    for private in ("moved", "It was late", '"document"'):
        assert private in quoted and private not in html
    assert not any(private in html for private in ("secret", "anna's", "texts/", known.run.url))
    page = visit(tmp_path / "share.html")
    assert sentences(page) == [] and "mentions are embodied" in page.inner_text("#detail")


def test_the_sentences_are_bounded_and_spread_over_the_parts(tmp_path):
    long = "word " * 2000
    run = store_sentences(
        tmp_path, [f"{long} my [heart] {long} {n}" for n in range(300)] + ["My [knee] shook."]
    )
    html = Path(write_report(run, sentences=5)).read_text("utf-8")
    rows = json.loads(re.search(r'id="data">(.*?)</script>', html)[1])["sentences"]
    assert Counter(row["part"] for row in rows) == {"heart": 4, "knee": 1}
    assert max(len(row["before"] + row["after"]) for row in rows) < 250


@pytest.mark.parametrize(
    ("texts", "said"),
    [
        ([], "No mention was kept"),
        ([("My [knee] hurts.", None)], "0 of 1 mentions are embodied"),
        (
            [("My [heart] raced.", "fear"), ("My [jaw] dropped.", "surprise"), ("My [knee] hurts.", None)],
            "too few",
        ),
    ],
)
def test_the_smallest_runs(tmp_path, visit, texts, said):
    text = visit(write_report(store_sentences(tmp_path, texts))).inner_text("body")
    assert said in text and not re.search(r"\b(None|nan|undefined|null)\b", text)


def test_a_model_that_names_no_emotion(tmp_path, visit):
    run = store(
        tmp_path, [{"doc_id": "a", "words": 3}], [mention("My [heart] raced.", "a") | {"emotion": None}]
    )
    page = visit(write_report(run))
    assert page.locator("[data-view]").count() == 0 and sentences(page) == ["My heart raced."]


def test_three_novels_with_metadata(tmp_path):
    books = make_known(tmp_path / "run", authors=3, documents_each=1, mentions_each=(90, 110))
    (tmp_path / "books.csv").write_text("file,genre\na0-0,gothic\na1-0,satire\na9-0,romance\n")
    html = Path(write_report(books.run, metadata=tmp_path / "books.csv")).read_text("utf-8")
    assert all(
        words in html
        for words in (
            "rest on passages of 50",
            "take no account of who wrote them",
            "by genre",
            "(none given)",
            "by source",
            "1 row of the metadata",
        )
    )


def test_a_report_to_share_rests_on_the_chosen_cluster_and_names_nobody(tmp_path):
    schools = [f"school{n}" for n in range(12)]
    made = make_known(tmp_path / "run", documents_each=1, mentions_each=(8, 12), school=schools)
    (tmp_path / "people.csv").write_text("file,name\na0-0,Ana Secret\na1-0,Ben Secret\n")
    url = write_report(made.run, cluster="School", metadata=tmp_path / "people.csv", sentences=0)
    html, expected = Path(url).read_text("utf-8"), interval(made.rows, "school")
    assert f"{expected['rate_low']:.1%} to {expected['rate_high']:.1%}" in html
    assert "clustering in 12 values of “school”" in html
    assert "Secret" not in html and "school0" not in html


def test_fields_of_any_kind_can_be_compared(tmp_path):
    fields = {
        "flag": [True, False],
        "score": [float("nan"), *(n / 3 for n in range(12))],
        "blank": [None],
        "big": [2**62, 3],
    }
    made = make_known(tmp_path, **fields)
    html = Path(write_report(made.run, by=[*fields, "Doc ID", "date", "words"])).read_text("utf-8")
    assert all(f"Rate by {name}" in html for name in (*fields, "doc id", "date", "words"))
    with pytest.raises(EmbodiedError, match="no field 'sex'"):
        write_report(made.run, by="sex")


def test_methods_give_the_models_scores_the_correction_and_any_loss(tmp_path):
    made = make_known(tmp_path)
    add_gold(made.run, made.rows[::4], lambda row: "neutral")
    scores = {
        "tuning": {"split": "dev", "rows": 10, "macro_f1": 99.0},
        "/home/me/held.jsonl": {
            "split": "test",
            "rows": 1500,
            "macro_f1": 85.04,
            "macro_f1_interval": [82, 88],
            "note": "Model-labelled.",
        },
    }
    model = {
        "model": "/home/me/mine",
        "model_id": "abc",
        "threshold": 0.42,
        "metrics": {"scores": scores, "encoder": "/home/me/base"},
    }
    for stage, changes in (("predict", {"settings": model}), ("extract", {"lost": ["a.gz: cut short"]})):
        file = tmp_path / "_stages" / f"{stage}.json"
        file.write_text(json.dumps(json.loads(file.read_text()) | changes))
    html = Path(write_report(made.run)).read_text("utf-8")
    for words in (
        "On 1,500 test rows (held.jsonl) its macro F1 is 85.0 (82.0 to 88.0). Model-labelled.",
        "reached 0.42",
        "rate to 0.0%",
        "incomplete",
    ):
        assert words in html
    assert "me/" not in html


def test_only_a_report_is_replaced(known, tmp_path):
    mine = tmp_path / "mine.html"
    mine.write_text("<p>Mine</p>")
    for output in (mine, tmp_path):
        assert "is not a report" in cli("report", known.run.url, "-o", output).stderr
    assert mine.read_text() == "<p>Mine</p>"
    before = Path(report_of(known)).read_bytes()
    assert Path(write_report(known.run)).stat().st_size == pytest.approx(len(before), rel=0.01)


def test_it_imports_nothing_heavy(known, tmp_path):
    program = f"""import sys, embodied
embodied.write_report({known.run.url!r}, output={str(tmp_path / "out.html")!r})
print({{"ray", "torch", "pandas", "scipy", "sklearn", "matplotlib", "onnxruntime"}} & set(sys.modules))"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "set()\n"
