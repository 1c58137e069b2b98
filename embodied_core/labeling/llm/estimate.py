"""What labelling would take, worked out without a request."""

from collections import Counter
from dataclasses import dataclass
from itertools import chain

from embodied_core.labeling.llm.answers import read_answer
from embodied_core.labeling.llm.cache import Cache
from embodied_core.labeling.llm.labeller import MAX_SENTENCE_CHARS, Batches
from embodied_core.labeling.llm.messages import Request
from embodied_core.labeling.llm.prompts import Messages, Prompt
from embodied_core.labeling.llm.settings import Limits, Quotas, Server
from embodied_core.mentions.mention import EMBODIED, NEUTRAL

EMBODIED_SHARE = 0.185  # CHEER's


@dataclass(kw_only=True)
class Bill:
    """Each reply is taken at its longest. `cost` is None without prices."""

    requests: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cost: float | None = None

    def plus(self, request: Request, limits: Limits) -> "Bill":
        prompt = self.prompt_tokens + request.likely_prompt_tokens
        completion = self.completion_tokens + request.most_completion_tokens
        return Bill(
            requests=self.requests + 1,
            prompt_tokens=prompt,
            completion_tokens=completion,
            cost=None if limits.input_price is None else limits.cost(prompt, completion),
        )


@dataclass(frozen=True, kw_only=True)
class Estimate:
    quotas: Quotas
    mentions: int
    cached: int
    meets_quotas: bool
    in_all: Bill
    within_caps: Bill
    first_prompt: Messages


def estimate(
    batches: Batches, server: Server, prompt: Prompt, limits: Limits, cache: Cache, quotas: Quotas
) -> Estimate:
    """Walks the sample as labelling would. A mention with no cached reply counts at `EMBODIED_SHARE`."""
    known: Counter[str] = Counter()
    first_prompt: Messages = []
    unknown, keys = 0, set()
    in_all = within_caps = Bill()

    def missing() -> float:
        embodied = unknown * EMBODIED_SHARE
        return quotas.missing(known[EMBODIED] + embodied, known[NEUTRAL] + unknown - embodied)

    for _, mention in chain.from_iterable(batches):
        if not missing():
            break
        if len(mention.sentence) > MAX_SENTENCE_CHARS:
            continue
        request = Request.about(mention, prompt, server)
        first_prompt = first_prompt or request.body["messages"]
        if reply := cache.replies.get(request.key):
            known[read_answer(reply).outcome] += 1
            continue
        unknown += 1
        if request.key not in keys:
            keys.add(request.key)
            in_all = in_all.plus(request, limits)
            is_affordable = limits.max_cost is None or (in_all.cost or 0) <= limits.max_cost
            if in_all.requests <= limits.max_requests and is_affordable:
                within_caps = in_all
    return Estimate(
        quotas=quotas,
        mentions=known.total() + unknown,
        cached=known.total(),
        meets_quotas=not missing(),
        in_all=in_all,
        within_caps=within_caps,
        first_prompt=first_prompt,
    )
