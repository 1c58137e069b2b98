"""The prompting study: Tables 4 and 11."""

import sys
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from embodied_core.errors import EmbodiedError
from embodied_core.evaluation.labelled import read_labelled
from embodied_core.labeling.llm.cache import FOLDER, Cache
from embodied_core.labeling.llm.estimate import estimate
from embodied_core.labeling.llm.labeller import Labeller, run_to_end
from embodied_core.labeling.llm.prompts import Prompt
from embodied_core.labeling.llm.settings import Limits, Quotas, Server, split_options
from embodied_core.model.data import TrainingData, apart
from embodied_core.store import files
from embodied_core.studies.prompting import SHOTS, answer_scores, prompting_table
from embodied_core.studies.tables import Record, Table
from ray_jobs.experiments.runner import Planned, run_trials, still_to_run
from ray_jobs.llm_actors import RequesterPool
from ray_jobs.session import connect

_NO_QUOTAS = Quotas(embodied=sys.maxsize, neutral=sys.maxsize)


@dataclass(frozen=True)
class _Asking:
    server: Server
    prompt: Prompt


class _Spender:
    """Trials run one at a time, so that the command's caps hold over them all."""

    def __init__(self, limits: Limits, cache: str) -> None:
        self.left, self.cache = limits, cache
        self.pools: dict[Server, RequesterPool] = {}

    def trial(self, data: TrainingData, asking: _Asking) -> list[Record]:
        connect()
        pool = self.pools.setdefault(asking.server, RequesterPool(asking.server, 1))
        labeller = Labeller(
            pool.send, asking.server, asking.prompt, self.left, Cache(self.cache), prepare=pool.next_ready
        )
        result = run_to_end(labeller.label([enumerate(data.test)]))
        cost = self.left.max_cost and max(self.left.max_cost - result.usage.cost, 0)
        self.left = replace(
            self.left, max_requests=self.left.max_requests - result.usage.requests, max_cost=cost
        )
        return [answer_scores(data.test, result)]

    def close(self) -> None:
        for pool in self.pools.values():
            pool.close()

    def check(self, data: TrainingData, askings: Iterable[_Asking]) -> None:
        """Half a study is of no use, so one that cannot finish is refused before it spends anything."""
        cache = Cache(self.cache)
        bills = [
            estimate([enumerate(data.test)], one.server, one.prompt, self.left, cache, _NO_QUOTAS).in_all
            for one in askings
        ]
        if (requests := sum(bill.requests for bill in bills)) > self.left.max_requests:
            cost = sum(bill.cost or 0 for bill in bills)
            raise EmbodiedError(
                f"This takes {requests:,} requests and about {sum(bill.prompt_tokens for bill in bills):,} "
                f"input tokens{f', at a cost of about {cost:,.2f}' if cost else ''}. Nothing was sent, as the "
                f"cap is {self.left.max_requests:,} requests. Raise --max-requests, or give --test-rows."
            )


def prompting(
    output: files.PathLike,
    *,
    test: files.PathLike,
    models: Sequence[str],
    gold: files.PathLike | None = None,
    base_urls: Sequence[str | None] = (None,),
    key_envs: Sequence[str | None] = (None,),
    prompts: Sequence[files.PathLike] = ("paper",),
    shots: Sequence[int] = SHOTS,
    seeds: int = 3,
    test_rows: int | None = None,
    **options: Any,
) -> list[Table]:
    """`base_urls` and `key_envs` hold one item, or one a model. `options` are fields of `Server` or `Limits`."""
    if not models or not {len(base_urls), len(key_envs)} <= {1, len(models)}:
        raise EmbodiedError("Give --base-url and --key-env once for all models, or once for each --model.")
    if len(set(base_urls)) > 1 and len(key_envs) == 1:
        raise EmbodiedError(
            "One key would go to several servers. Give --key-env for each --model; "
            "for a server that needs no key, name a variable that is not set."
        )
    if any(shots) and not gold:
        raise EmbodiedError("Demonstrations are drawn from labelled rows. Give --gold FILE, or --shots 0.")
    rows = read_labelled(test)
    shown = apart(read_labelled(gold), rows) if gold else []
    data = TrainingData(test=sorted(rows, key=lambda row: files.fingerprint(row.marked()))[:test_rows])
    trials = []
    for index, model in enumerate(models):
        place = {"base_url": base_urls[index % len(base_urls)], "key_env": key_envs[index % len(key_envs)]}
        server, limits = split_options({"model": model, **place, **options})
        name = f"{model} at {server.host}" if list(models).count(model) > 1 else model
        for prompt, count in product(dict.fromkeys(prompts), sorted(set(shots))):
            for seed in range(seeds if count else 1):
                asking = _Asking(server, Prompt.load(prompt).with_shots(shown, count, seed=seed))
                about = {"model": name, "prompt": str(prompt), "shots": count, "seed": seed}
                trials.append(Planned(about, data, asking))
    with closing(_Spender(limits, f"{files.absolute(output)}/{FOLDER}")) as spender:
        spender.check(data, (trial.settings for trial in still_to_run(output, "prompting", trials).values()))
        records = run_trials(output, "prompting", spender.trial, trials, on_ray=False)
    return [prompting_table(records, data.test)]
