"""label llm."""

from typing import Any

import click

from embodied_core.labeling.llm.settings import PAPER_EMBODIED, Limits, Server
from ray_jobs.cli.root import label


@label.command()
@click.argument("run")
@click.option("--model", metavar="NAME", required=True, help="The model, as the server names it.")
@click.option("--base-url", metavar="URL", help="A compatible server.  [default: OPENAI_BASE_URL, or OpenAI]")
@click.option("--key-env", metavar="NAME", default=Server.key_env, help="The variable that holds the key.")
@click.option("--dry-run", is_flag=True, help="Show a prompt, the tokens and the cost. Send nothing.")
@click.option("--prompt", metavar="plain|paper|FILE", default="plain", help="A wording, or your template.")
@click.option("--demonstrations", metavar="FILE", help="Labelled rows to draw few-shot examples from.")
@click.option("--shots", type=int, help="How many to draw, half of them embodied.  [default: 4]")
@click.option("--embodied", default=PAPER_EMBODIED, help="Embodied labels to collect.")
@click.option("--neutral", type=int, help="Neutral labels.  [default: 4 for each pattern or LLM positive]")
@click.option("--skip", metavar="FILE", multiple=True, help="Gold rows whose sentences are not asked about.")
@click.option("--seed", default=0, help="Of the sample and the demonstrations.")
@click.option("--max-requests", default=Limits.max_requests, help="Stop after these, retries included.")
@click.option("--max-cost", type=float, help="Never spend more. It needs the prices.")
@click.option("--input-price", type=float, help="Of a million input tokens.")
@click.option("--output-price", type=float, help="Of a million output tokens.")
@click.option("--requests-per-minute", "--rpm", type=int, help="One limit for the whole cluster.")
@click.option("--tokens-per-minute", "--tpm", type=int, help="One limit for the whole cluster.")
@click.option("--concurrency", type=int, help="Requests in flight.  [default: 32, or 2 seconds' worth]")
@click.option("--actors", default=4, help="Ray actors that make the requests.")
@click.option("--timeout", type=float, default=Server.timeout, help="Seconds to wait for a reply.")
@click.option("--max-tokens", type=int, help="Of a reply.  [default: 16, or 2048 with reasoning]")
@click.option("--reasoning-effort", metavar="LEVEL", help="For models that reason: none, low, ...")
@click.option("--cache", metavar="DIR", help="Share replies between runs.  [default: RUN/llm_cache]")
def llm(dry_run: bool, actors: int, **options: Any) -> None:
    """Label a random sample of mentions by asking an LLM.

    This sends the sampled sentences to the server. Replies are cached, so no request is paid for twice.

    \b
    Example:
      embodied label llm runs/first --model qwen3 --base-url http://localhost:8000/v1
    """
    from embodied_core.labeling.llm.display import show_estimate, show_labelling
    from ray_jobs.label_llm import estimate_llm, label_llm

    if dry_run:
        click.echo(show_estimate(estimate_llm(**options)))
    else:
        click.echo(show_labelling(label_llm(actors=actors, **options)))
