"""Reading a settings file. tests/test_cluster.py runs one from end to end."""

import shutil

import pytest
from conftest import EXAMPLE_CORPUS, ROOT, cli, rows_of
from three_shards import finished_shards

from ray_jobs.recipe import STAGES, read_recipe

START = 'run = "run"\n[extract]\ninputs = "posts.jsonl"\n'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(EXAMPLE_CORPUS, tmp_path)
    return tmp_path


def recipe(folder, text, *options, encoding="utf-8"):
    (folder / "recipe.toml").write_text(text, encoding)
    return cli("recipe", "recipe.toml", *options)


def test_the_papers_recipe_joins_every_stage(folder):
    (folder / "data" / "cheer").mkdir(parents=True)
    for split in ("train", "dev", "test"):
        (folder / "data" / "cheer" / f"{split}.json").touch()
    steps = read_recipe(ROOT / "examples" / "paper.toml", output="elsewhere/")
    options = {step.stage: step.context.params for step in steps}
    assert tuple(options) == STAGES
    assert (options["extract"]["output"], options["extract"]["scope"]) == ("elsewhere", "cheer")
    assert (options["train"]["weak"], options["train"]["preset"]) == (("elsewhere",), "paper")
    assert options["train"]["output"] == options["predict"]["model"] == options["evaluate"]["model"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_dry_run_prints_the_commands_in_the_order_of_work(folder, encoding):
    text = (
        'run = "my run"\r\n[predict]\r\n[label.llm]\nmodel = "m"\nkey-env = "MY_KEY"\nrpm = 60\n'
        '[extract]\ninputs = ["-a.csv", "b*"]\nText_Column = "body"\nlines = false\ndrop-rare-parts = true\n'
    )
    assert recipe(folder, text, "--dry-run", encoding=encoding).output.splitlines() == [
        "embodied extract '--output=my run' --text-column=body --drop-rare-parts -- -a.csv 'b*'",
        "embodied label llm 'my run' --model=m --key-env=MY_KEY --requests-per-minute=60",
        "embodied predict 'my run'",
    ]
    assert not (folder / "my run").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("run = ", "not valid TOML"),
        ("[predict]", "names no run folder"),
        ('run = "run"', "names no stage"),
        (START + "[predicts]", "'predicts' where a stage's table belongs"),
        (START + 'scop = "cheer"', "Did you mean 'scope'?"),
        (START + 'scope = "wide"', "'wide' is not one of"),
        (START + 'scope = ["cheer"]', "one value, not a list"),
        (START + 'lines = "true"', "true or false"),
        (START + "[label.llm]", "[label.llm] Missing option '--model'"),
        (START + '[label.llm]\nmodel = "m"\nprompt = "absent.txt"', "Nothing is at absent.txt"),
        (START + "[train]\nepochs = 0", "epochs is 0"),
        (START + '[evaluate]\nfile = "absent.csv"', "Nothing is at absent.csv"),
        (START + '[predict]\nmodel = "absent"', "not a model folder"),
        (START + '[report]\noutput = "memory://report.html"', "in this process only"),
    ],
)
def test_a_slip_anywhere_costs_no_work(folder, text, message):
    result = recipe(folder, text)
    assert result.exit_code == 1 and message in result.output, result.output
    assert not (folder / "run").exists()


@pytest.mark.parametrize(
    "line", ['api_key = "hush"', 'key-env = "sk-hush"', 'base-url = "https://me:hush@127.0.0.1/v1"']
)
def test_a_key_in_the_file_is_refused_and_not_shown(folder, line):
    result = recipe(folder, f'{START}[label.llm]\nmodel = "m"\n{line}')
    assert "holds a key" in result.output and "hush" not in result.output


def test_a_failed_stage_ends_the_recipe_and_a_rerun_skips_what_was_finished(folder, ray_session):
    (folder / "gold.csv").write_text("not,labels\n1,2\n")
    failed = recipe(folder, START + '[evaluate]\nfile = "gold.csv"\n[predict]')
    assert failed.exit_code == 1 and not (folder / "run" / "predictions").exists()
    extracted = finished_shards(folder / "run")
    assert recipe(folder, START + "[predict]").exit_code == 0
    assert extracted and extracted < finished_shards(folder / "run") and rows_of("run", "predictions")
