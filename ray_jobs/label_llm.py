"""The label llm stage: a seeded sample of `mentions` to `llm_labels`.

Tasks draw the sample from the shards, and actors make the requests. The driver holds the limits and the
cache, and sees only the slice of the sample that is being asked about.
"""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import ray

from embodied_core.errors import EmbodiedError, require_extra
from embodied_core.evaluation.labelled import read_labelled
from embodied_core.labeling.gold import read_gold
from embodied_core.labeling.llm.answers import FAILED
from embodied_core.labeling.llm.cache import FOLDER, Cache
from embodied_core.labeling.llm.estimate import Estimate, estimate
from embodied_core.labeling.llm.gate import Usage
from embodied_core.labeling.llm.labeller import (
    NO_MORE_MENTIONS,
    QUOTAS_MET,
    Labeller,
    Labelling,
    run_to_end,
)
from embodied_core.labeling.llm.prompts import Prompt
from embodied_core.labeling.llm.sample import TABLE, Drawn, MapShards, Sample, write_answers
from embodied_core.labeling.llm.settings import PAPER_EMBODIED, Limits, Quotas, Server, split_options
from embodied_core.labeling.weak import NEUTRALS_PER_POSITIVE
from embodied_core.mentions.mention import EMBODIED, NEUTRAL
from embodied_core.store.files import PathLike, fingerprint
from embodied_core.store.run import Manifest, Run
from embodied_core.store.shards import read_shard
from ray_jobs.llm_actors import RequesterPool
from ray_jobs.progress import progress
from ray_jobs.session import check_output, connect, worker_errors

STAGE = "label llm"


def label_llm(run: PathLike, *, model: str, actors: int = 4, **options: Any) -> Manifest:
    """Labels a random sample until its quotas or a cap are met. `settings["stopped_by"]` says which.

    `options` are those of the command: the fields of `Server` and `Limits`, and `prompt`, `shots`,
    `demonstrations`, `embodied`, `neutral`, `skip`, `seed` and `cache`.
    """
    require_extra("label")
    if actors < 1:
        raise EmbodiedError(f"--actors is {actors}. Give a number above 0.")
    run = Run.open(run)
    check_output(run.url)
    with run.locked():
        extracted = run.require("extract")
        job = _plan(run, _on_workers, model=model, **options)
        key = fingerprint(job.settings, job.server.base_url, sorted(job.sample.skipped_keys))
        limits = {"limits": asdict(job.limits)}
        if (done := run.manifest(STAGE)) and done.fingerprint == key and _is_final(done):
            return replace(done, settings=done.settings | limits | {"usage": asdict(Usage())})
        if job.cache != run.path(FOLDER):
            check_output(job.cache)
        connect()
        # An earlier table stands until the answers are in, so a bad key or an interrupt leaves it whole.
        result = run_to_end(_ask(job, actors))
        run.begin(STAGE)
        manifest = Manifest(
            fingerprint=key,
            mentions=extracted.mentions,
            shards={TABLE: write_answers(run, extracted.shards["mentions"], result.answers)},
            settings=job.settings | limits | {"usage": asdict(result.usage), "stopped_by": result.stopped_by},
            balance={"mentions": _balance(job.sample, result)},
        )
        run.finish(STAGE, manifest)
        return manifest


def estimate_llm(run: PathLike, *, model: str, **options: Any) -> Estimate:
    """The requests, tokens and cost that `label_llm` would take. It needs no Ray, and sends nothing."""
    job = _plan(Run.open(run), map, model=model, **options)
    return estimate(job.sample, job.server, job.prompt, job.limits, Cache(job.cache), job.quotas)


@dataclass(frozen=True)
class _Job:
    server: Server
    limits: Limits
    prompt: Prompt
    quotas: Quotas
    sample: Sample
    cache: PathLike
    seed: int

    @property
    def settings(self) -> dict[str, Any]:
        shown = [row.id for row in self.prompt.demonstrations]
        return {
            **self.server.options,
            "server": self.server.host,
            "prompt": f"{self.prompt.instruction}\n\n{self.prompt.question}".strip(),
            "prompt_id": fingerprint(self.prompt),
            "demonstrations": shown,
            "quotas": asdict(self.quotas),
            "seed": self.seed,
        }


def _plan(
    run: Run,
    map_shards: MapShards,
    *,
    prompt: PathLike = "plain",
    shots: int | None = None,
    demonstrations: PathLike | None = None,
    embodied: int = PAPER_EMBODIED,
    neutral: int | None = None,
    skip: PathLike | Sequence[PathLike] = (),
    seed: int = 0,
    cache: PathLike | None = None,
    **options: Any,
) -> _Job:
    server, limits = split_options(options)
    examples = read_labelled(demonstrations) if demonstrations else []
    if shots is None:
        shots = 4 if examples else 0
    if neutral is None:
        neutral = NEUTRALS_PER_POSITIVE * (embodied + _pattern_positives(run))
    quotas = Quotas(embodied=embodied, neutral=neutral)
    paths = [skip] if isinstance(skip, str | os.PathLike) else skip
    gold = [row.sentence for rows in (examples, *map(read_labelled, paths)) for row in rows]
    sample = Sample(
        run,
        seed=seed,
        skip=[*gold, *(row["sentence"] for row in read_gold(run))],
        first_batch=2 * min(embodied + neutral, limits.max_requests),
        map_shards=map_shards,
    )
    asked = Prompt.load(prompt).with_shots(examples, shots, seed=seed)
    return _Job(server, limits, asked, quotas, sample, cache or run.path(FOLDER), seed)


def _pattern_positives(run: Run) -> int:
    if not run.manifest("label patterns"):
        return 0
    return sum(len(read_shard(url, ["label"]).drop_null()) for url in run.shards("pattern_labels"))


def _on_workers(draw: Callable[[str], Drawn], shards: Sequence[str]) -> list[Drawn]:
    task = ray.remote(lambda url: draw(url))
    with worker_errors():
        return ray.get([task.remote(url) for url in shards])


async def _ask(job: _Job, actors: int) -> Labelling:
    pool = RequesterPool(job.server, actors)
    with progress("Ask", 1) as update:

        def show(outcomes: Counter[str], usage: Usage) -> None:
            """Whichever end is nearest."""
            missing = job.quotas.missing(outcomes[EMBODIED], outcomes[NEUTRAL])
            shares = (
                1 - missing / job.quotas.missing(0, 0),
                outcomes.total() / job.sample.size,
                usage.requests / (job.limits.max_requests or 1),
                usage.cost / job.limits.max_cost if job.limits.max_cost else 0,
            )
            update(max(shares))

        labeller = Labeller(
            pool.send,
            job.server,
            job.prompt,
            job.limits,
            Cache(job.cache),
            quotas=job.quotas,
            prepare=pool.next_ready,
            on_answer=show,
        )
        try:
            return await labeller.label(job.sample)
        finally:
            pool.close()


def _balance(sample: Sample, result: Labelling) -> dict[str, int]:
    counts = Counter(answer.outcome for answer in result.answers.values())
    if result.stopped_by == NO_MORE_MENTIONS:
        counts["gold"] = sample.skipped(before=None)
    elif result.answers:
        counts["gold"] = sample.skipped(before=max(result.answers))
    counts["not_sampled"] = sample.size - counts.total()
    return dict(sorted((+counts).items()))


def _is_final(manifest: Manifest) -> bool:
    is_whole = manifest.settings["stopped_by"] in (QUOTAS_MET, NO_MORE_MENTIONS)
    return is_whole and FAILED not in manifest.balance["mentions"]
