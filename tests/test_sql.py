"""The sql command: its formats, its guards, metadata, the DuckDB shell and S3."""

import csv
import datetime
import io
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import openpyxl
import pyarrow.parquet as pq
import pytest
from analysed import add_gold, make_known, store, store_sentences
from bucket import bucket  # noqa: F401
from conftest import ROOT, cli
from hypothesis import given
from hypothesis import strategies as st

from embodied_core.analysis.formats import csv_lines
from embodied_core.analysis.named import named_queries
from embodied_core.analysis.session import open_session, query
from embodied_core.errors import EmbodiedError

# Fields named as our working columns, parameters and SQL's keywords are.
ODD_NAMES = [
    *"value n y side cluster label name field rows unit order passage_id rate split small".split(),
    'a"b',
]


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    made = make_known(tmp_path_factory.mktemp("odd") / "Anna's run [2]")
    add_gold(made.run, made.rows[::5], lambda row: "embodied" if row["embodied"] else "neutral")
    return made


@pytest.fixture
def copy(known, tmp_path):
    return shutil.copytree(known.run.url, tmp_path / "copy")


def required(name, run):
    return {
        "rate_by": {"field": "gender"},
        "compare_groups": {"field": "gender", "a": "female", "b": "male"},
        "compare_runs": {"other_run": str(run)},
    }.get(name, {})


def every_result(run, other=None):
    with open_session(run) as session:
        return {name: session.rows(name, **required(name, other or run)) for name in named_queries()}


def assert_same(results, expected):
    assert results.keys() == expected.keys()
    for name, rows in results.items():
        assert rows == [pytest.approx(row) for row in expected[name]], name


@pytest.fixture(scope="module")
def results(known):
    return every_result(known.run.url)


def shell(run, *lines):
    def literal(value):
        return "'" + str(value).replace("'", "''") + "'"

    script = [
        f'SET VARIABLE "{line[0]}" = {literal(line[1])};' if isinstance(line, tuple) else line
        for line in (("run", run), ".read sql/setup.sql", *lines)
    ]
    program = Path(sys.executable).with_name("duckdb")
    return subprocess.run(
        [program, "-no-init", "-json"], input="\n".join(script), cwd=ROOT, capture_output=True, text=True
    )


def test_every_query_runs_unchanged_in_the_duckdb_shell(known, results):
    lines = []
    for name in named_queries():
        parameters = required(name, known.run.url)
        lines += [
            ".print @@",
            *parameters.items(),
            f".read sql/{name}.sql",
            *(f"RESET VARIABLE {each};" for each in parameters),
        ]
    done = shell(known.run.url, *lines)
    assert done.stderr == ""
    outputs = [json.loads(text.strip() or "[]") for text in done.stdout.split("@@")[1:]]
    assert_same(dict(zip(named_queries(), outputs, strict=True)), results)


def test_a_run_on_s3_gives_the_same(copy, results, bucket):  # noqa: F811
    url, other = (bucket.upload(copy, name) for name in ("my run", "other"))
    assert_same(every_result(url, other), results)
    assert cli("report", url).stdout == f"{url}/report.html\n"
    assert b"<svg" in bucket.fs.cat_file(f"{url}/report.html")
    with bucket.failing(lambda request: "AccessDenied" if "/predictions/part" in request.path else None):
        refused = cli("sql", url, "rate")
    assert (refused.exit_code, refused.stdout) == (1, "")


def test_duckdb_downloads_no_extension(known):
    settings = "SELECT current_setting('autoinstall_known_extensions') AS installs"
    assert (
        query(known.run, settings).to_pylist()
        == json.loads(shell(known.run.url, f"{settings};").stdout)
        == [{"installs": False}]
    )


def test_odd_field_names_change_nothing(results, tmp_path):
    made = make_known(tmp_path, **{name: ["a", "b"] for name in ODD_NAMES})
    add_gold(made.run, made.rows[::5], lambda row: "embodied" if row["embodied"] else "neutral")
    assert_same(every_result(made.run.url), results)
    with open_session(made.run) as session:
        for name in ODD_NAMES[:-1]:
            rates = [row["rate"] for row in session.rows("rate_by", field=name)]
            assert rates == [row["rate"] for row in results["rate_by"]]


def unfinish(run):
    (run / "_stages" / "predict.json").unlink()


def lose_a_shard(run):
    next((run / "predictions").iterdir()).unlink()


def extract_again(run):
    manifest = run / "_stages" / "extract.json"
    manifest.write_text(manifest.read_text().replace('"made"', '"new"'))


@pytest.mark.parametrize("damage", [unfinish, lose_a_shard, extract_again])
def test_unfinished_or_stale_predictions_are_refused(copy, results, damage):
    damage(copy)
    for arguments in (
        ["sql", copy, "rate"],
        ["sql", copy, "SELECT count(*) FROM predictions"],
        ["report", copy],
    ):
        result = cli(*arguments)
        assert (result.exit_code, result.stdout) == (1, "") and f"embodied predict {copy}" in result.stderr
    in_shell = shell(copy, ".read sql/rate.sql")
    assert in_shell.stdout == "" and "embodied predict" in in_shell.stderr
    assert query(copy, "body_parts").to_pylist() == results["body_parts"]
    assert set(query(copy, "funnel")["step"].to_pylist()) == {"documents", "mentions"}


def test_an_unfinished_extraction_is_refused(copy):
    (copy / "_stages" / "extract.json").unlink()
    assert "unfinished" in cli("sql", copy, "body_parts").stderr
    in_shell = shell(copy, ".read sql/body_parts.sql", ".read sql/funnel.sql")
    assert "unfinished" in in_shell.stderr and in_shell.stdout == ""


def test_unfinished_labels_are_not_counted_as_none(tmp_path):
    run = store_sentences(tmp_path, ["My [heart] raced."], pattern_labels={"d0:0:3": "embodied"})
    run.begin("label patterns")
    with pytest.raises(EmbodiedError, match="embodied label patterns"):
        query(run, "label_coverage")


def test_shards_outside_the_manifest_are_not_read(copy, results):
    for table in ("mentions", "predictions"):
        shutil.copy(next((copy / table).iterdir()), copy / table / f"part-{'0' * 16}.parquet")
    assert query(copy, "rate").to_pylist() == [pytest.approx(results["rate"][0])]


def test_lost_input_is_said_with_every_result(copy):
    manifest = copy / "_stages" / "extract.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"lost": ["a.gz: it is cut short"]}))
    assert "incomplete" in cli("sql", copy, "rate").stderr
    with pytest.warns(UserWarning, match="incomplete"):
        assert query(copy, "funnel")["reason"][0].as_py() == "a.gz: it is cut short"


def test_formats(known, tmp_path):
    sql = """SELECT 'é, "x"' AS text, sum(2) AS total, -0.25::DOUBLE AS low, 'nan'::DOUBLE AS odd,
                    DATE '2004-02-01' AS day, NULL::INT AS none, ['a'] AS list"""

    def shown(*options):
        return cli("sql", known.run.url, sql, *options).stdout

    assert json.loads(shown("--format", "JSON")) == [
        {
            "text": 'é, "x"',
            "total": 2,
            "low": -0.25,
            "odd": None,
            "day": "2004-02-01",
            "none": None,
            "list": ["a"],
        }
    ]
    assert (
        shown("--format", "csv")
        == 'text,total,low,odd,day,none,list\n"é, ""x""",2,-0.25,nan,2004-02-01,,"[""a""]"\n'
    )
    assert shown().splitlines()[2] == 'é, "x"      2  -0.2500  nan  2004-02-01        ["a"]'
    shown("-o", tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet")["low"].to_pylist() == [-0.25]
    assert "Cast it" in cli("sql", known.run.url, "SELECT INTERVAL 1 DAY", "--format", "parquet").stderr
    assert json.loads(cli("sql", known.run.url, "FROM mentions LIMIT 0", "--format", "json").stdout) == []


def test_a_table_on_the_terminal_is_bounded_and_holds_no_control_codes(known):
    result = cli("sql", known.run.url, "SELECT chr(27) || '[2J' || range AS text FROM range(100_000_000_000)")
    assert len(result.stdout.splitlines()) == 1002 and "first 1,000 rows" in result.stderr
    assert "\x1b" not in result.stdout


def test_an_existing_file_is_kept(known, tmp_path):
    file = tmp_path / "mine.csv"
    file.write_text("precious")
    assert cli("sql", known.run.url, "rate", "-o", file).exit_code == 1
    assert cli("sql", known.run.url, "FROM nothing", "-o", file, "--overwrite").exit_code == 1
    assert file.read_text() == "precious"
    cli("sql", known.run.url, "rate", "-o", file, "--overwrite")
    assert file.read_text("utf-8").startswith("\ufeffmentions,embodied,rate,")


@given(st.lists(st.text("=+-@ \t\r\n\",;'a1é"), min_size=1, max_size=4))
def test_no_csv_cell_is_a_formula_and_none_is_lost(cells):
    (_, row) = csv.reader(io.StringIO("".join(csv_lines(["name"], [cells])), newline=""))
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in row)
    assert all(cell in (original, f"'{original}") for cell, original in zip(row, cells, strict=True))


def test_sql_from_a_file_reads_parameters(known, tmp_path):
    file = tmp_path / "mine.sql"
    file.write_text(
        "-- Mine\nSELECT count(*) AS n FROM results WHERE gender = getvariable('who');", "utf-8-sig"
    )
    result = cli("sql", known.run.url, file, "who=male", "--format", "json")
    assert json.loads(result.stdout) == [{"n": sum(row["gender"] == "male" for row in known.rows)}]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("funel", "Did you mean funnel?"),
        ("missing/mine.sql", "There is no file"),
        ("rate_by", "needs field="),
        ("rate_by field=sex", "Choose from: doc_id"),
        ("rate_by field=body_part", "rate_by_body_part"),
        ("rate emotion=love", "anger, disgust"),
        ("rate body_part=wing", "no body part 'wing'"),
        ("rate cluster=blog", "no field 'blog'"),
        ("rate colour=red", "no parameter 'colour'"),
        ("concordance limit=-1", "whole number"),
        ("rate_by_position doc_id=emma", "no document 'emma'"),
        ("compare_groups field=gender a=female b=men", "b='men'"),
        ("compare_runs other_run=nowhere", "not a run folder"),
        ("SELECT 1", "put the SQL in quotes"),
        ("rate -o rate.xlsx", "pass --format"),
    ],
)
def test_a_mistake_gets_a_message_and_no_rows(known, arguments, message):
    result = cli("sql", known.run.url, *arguments.split())
    assert (result.exit_code, result.stdout) == (1, "") and message in result.stderr


@pytest.fixture(scope="module")
def books(tmp_path_factory):
    return make_known(tmp_path_factory.mktemp("books"), authors=3, documents_each=1, mentions_each=(20, 30))


def genres(books, metadata):
    rows = query(books.run, "rate_by", field="Main Genre", metadata=metadata).to_pylist()
    return {row["value"]: row["words"] for row in rows}


@pytest.mark.parametrize(
    "text",
    [
        "file,main genre\ntexts/a0-0.txt,gothic\ntexts/a1-0.txt,gothic\ntexts/a2-0.txt,satire\n",
        "\ufeffBooks;\r\n\r\nFile;Main Genre\r\nA0-0;gothic \r\n\r\na1-0.TXT;gothic\r\nC:\\texts\\a2-0.txt;satire\r\n",
        "source,filename,main genre\nweb,a0-0.txt,gothic\nweb,a1-0.txt,gothic\nweb,a2-0.txt,satire\n",
        "doc_id,main genre\na0-0,gothic\na1-0,gothic\na2-0,satire\n",
        "id,author,gender,main genre\n1,a0,f,gothic\n2,a1,f,gothic\n3,a2,m,satire\n",
    ],
)
def test_metadata_as_people_write_it(books, tmp_path, text):
    (tmp_path / "books.csv").write_text(text, "utf-8", newline="")
    first, second, third = (document["words"] for document in books.documents)
    assert genres(books, tmp_path / "books.csv") == {"gothic": first + second, "satire": third}


def test_metadata_in_a_workbook_says_what_matched_nothing(books, tmp_path):
    workbook = openpyxl.Workbook()
    for row in (["File", "Main genre"], ["a0-0.txt", "gothic"], ["elsewhere/a1-0.txt", "satire"]):
        workbook.active.append(row)
    workbook.save(tmp_path / "books.xlsx")
    with pytest.warns(UserWarning, match="elsewhere/a1-0.txt"):
        assert set(genres(books, tmp_path / "books.xlsx")) == {"gothic", None}


def test_metadata_joins_on_its_key_alone_however_an_accent_is_stored(tmp_path):
    run = store(tmp_path / "run", [{"doc_id": "a", "source": "Bronte\u0308.txt", "words": 3, "rowid": 7}], [])
    (tmp_path / "books.csv").write_text("file,genre\nBront\u00eb.txt,gothic\n", "utf-8")
    found = query(run, "SELECT genre FROM kept_documents", metadata=tmp_path / "books.csv")
    assert found.to_pylist() == [{"genre": "gothic"}]


def test_a_field_that_was_renamed_is_found_or_pointed_to(tmp_path):
    made = make_known(tmp_path, authors=2, input_position=["nurse", "cook"], input_source=["web"])
    with open_session(made.run) as session:
        assert {row["value"] for row in session.rows("rate_by", field="Position")} == {"cook", "nurse"}
        assert session.notes == []
        session.rows("rate_by", field="source")
        assert "input_source" in session.notes[0]


def test_metadata_dates_fill_in(tmp_path):
    books = make_known(
        tmp_path / "run", authors=3, documents_each=1, date=[None, None, datetime.date(2003, 5, 1)]
    )
    (tmp_path / "books.csv").write_text("file,date\na0-0,28/01/1813\na1-0,01/02/1818\na2-0,1847\n")
    months = query(books.run, "rate_by_month", metadata=tmp_path / "books.csv")["month"]
    assert months.to_pylist() == ["1813-01", "1818-02", "2003-05"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,main genre\na0-0,gothic\na0-0.txt,satire\n", "two rows"),
        ("file,main genre\nemma.txt,satire\n", "should look like 'texts/a0-0.txt'"),
        ("title,main genre\nEmma,satire\n", "no 'file' column"),
        ("file,date\na0-0,01/02/1818\n", "day first or month first"),
    ],
)
def test_metadata_that_cannot_be_trusted_is_refused(books, tmp_path, text, message):
    (tmp_path / "books.csv").write_text(text)
    with pytest.raises(EmbodiedError, match=message):
        genres(books, tmp_path / "books.csv")


def test_every_query_and_parameter_is_documented():
    rows = dict(re.findall(r"^\| `(\w+)` \|(.*)", (ROOT / "docs" / "queries.md").read_text("utf-8"), re.M))
    for name, named in named_queries().items():
        assert all(f"`{parameter}`" in rows[name] for parameter in named.parameters), name
        assert set(re.findall(r"(?:getvariable|_wanted)\('([a-z]\w*)'", named.sql)) <= {
            *named.parameters,
            "run",
        }
