"""Labelling mentions in order until quotas are met. Who sends the requests is up to the caller."""

import asyncio
import math
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Hashable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

from embodied_core.errors import EmbodiedError, require_extra
from embodied_core.labeling.llm.answers import TOO_LONG, Answer
from embodied_core.labeling.llm.asker import Asker, Send
from embodied_core.labeling.llm.cache import Cache
from embodied_core.labeling.llm.gate import Gate, Ticket, Usage
from embodied_core.labeling.llm.messages import Request
from embodied_core.labeling.llm.prompts import PLAIN, Prompt
from embodied_core.labeling.llm.settings import Limits, Quotas, Server
from embodied_core.mentions.mention import EMBODIED, NEUTRAL, Mention
from embodied_core.store.files import PathLike

Result = TypeVar("Result")
# Mentions, each under a name of the caller's choice. The next batch is fetched only when it is needed.
Batches = Iterable[Iterable[tuple[Any, Mention]]]

QUOTAS_MET, NO_MORE_MENTIONS = "quotas_met", "no_more_mentions"
MAX_SENTENCE_CHARS = 4000

_GRACE_SECONDS = 3  # after a fatal fault, for replies that are paid for
_MISSES_PAST_CAP = 1000


@dataclass(frozen=True, kw_only=True)
class Labelling:
    """`answers` lacks the mentions that were not reached."""

    answers: dict[Any, Answer]
    stopped_by: str
    usage: Usage


def label_mentions(
    mentions: Sequence[Mention],
    server: Server,
    *,
    cache: PathLike,
    prompt: Prompt = PLAIN,
    limits: Limits | None = None,
) -> Labelling:
    """Asks about each mention from this process, without Ray. Answers are keyed by position."""
    require_extra("label")
    from embodied_core.labeling.llm.client import Client

    async def label() -> Labelling:
        client = Client(server)
        try:
            labeller = Labeller(client.send, server, prompt, limits or Limits(), Cache(cache))
            return await labeller.label([enumerate(mentions)])
        finally:
            await client.close()

    return run_to_end(label())


def run_to_end(work: Coroutine[Any, Any, Result]) -> Result:
    """`asyncio.run`, also in a notebook, whose own loop is already running."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        loop = asyncio.new_event_loop()
        task = loop.create_task(work)
        with ThreadPoolExecutor(1) as pool:
            try:
                return pool.submit(loop.run_until_complete, task).result()
            finally:
                loop.call_soon_threadsafe(task.cancel)  # an interrupt must stop the spending
    return asyncio.run(work)


class Labeller:
    """A mention is taken only if the quotas cannot be met without it, whatever the open requests bring.

    The answers are thus the shortest start of the order that meets the quotas, however replies are timed.
    """

    def __init__(
        self,
        send: Send,
        server: Server,
        prompt: Prompt,
        limits: Limits,
        cache: Cache,
        *,
        quotas: Quotas | None = None,
        prepare: Callable[[], Awaitable[object]] | None = None,
        on_answer: Callable[[Counter[str], Usage], None] = lambda outcomes, usage: None,
    ) -> None:
        cache.check_writable()
        self._server, self._prompt, self._limits = server, prompt, limits
        self._quotas, self._prepare, self._on_answer = quotas, prepare, on_answer
        self._gate = Gate(limits)
        self._asker = Asker(send, server, self._gate, cache)
        self._not_recalled = set(cache.replies)
        self._answers: dict[Hashable, Answer] = {}
        self._outcomes: Counter[str] = Counter()
        self._waiting: dict[str, list[Hashable]] = {}  # mentions with one prompt share one request
        self._tasks: set[asyncio.Task[None]] = set()
        self._fatal: Exception | None = None

    async def label(self, batches: Batches) -> Labelling:
        try:
            await self._walk(batches)
            await self._wait_until(lambda: False)
            if self._tasks:
                await asyncio.wait(self._tasks, timeout=_GRACE_SECONDS)
        finally:
            for task in self._tasks:
                task.cancel()
        if isinstance(self._fatal, EmbodiedError) and self._answers:
            raise EmbodiedError(f"{self._fatal}\nThe replies so far are cached, and will not be paid again.")
        if self._fatal:
            raise self._fatal
        self._asker.require_any_reply()
        stopped_by = (self._gate.closed_by or NO_MORE_MENTIONS) if self._missing() else QUOTAS_MET
        return Labelling(answers=self._answers, stopped_by=stopped_by, usage=self._gate.usage)

    async def _walk(self, batches: Batches) -> None:
        misses = 0
        async for name, mention in _each(batches):
            await self._wait_until(self._has_room)
            if self._fatal or not self._missing():
                return
            misses = 0 if await self._take(name, mention) else misses + 1
            if misses and (misses > _MISSES_PAST_CAP or not self._not_recalled):
                return

    async def _take(self, name: Hashable, mention: Mention) -> bool:
        """Past a cap, only replies of earlier commands are taken: a grown corpus must not lose them."""
        request, closed = Request.about(mention, self._prompt, self._server), self._gate.closed_by
        if closed and request.key not in self._not_recalled:
            return False
        self._not_recalled.discard(request.key)
        if len(mention.sentence) > MAX_SENTENCE_CHARS:
            self._record([name], Answer(unlabelled_because=TOO_LONG))
        elif request.key in self._waiting:
            self._waiting[request.key].append(name)
        elif answer := self._asker.recall(request.key):
            self._record([name], answer)
        elif ticket := await self._enter(request):
            self._waiting[request.key] = [name]
            task = asyncio.create_task(self._ask(ticket))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        else:
            return False
        return True

    async def _enter(self, request: Request) -> Ticket | None:
        """Senders start before the gate is passed, or the first requests would leave in a burst."""
        if self._prepare and self._limits.max_requests and not self._gate.usage.requests:
            await self._prepare()
        return await self._gate.enter(request)

    async def _ask(self, ticket: Ticket) -> None:
        try:
            answer = await self._asker.ask(ticket)
            names = self._waiting.pop(ticket.request.key)
            if answer:
                self._record(names, answer)
        except Exception as error:
            self._fatal = self._fatal or error
            self._gate.close("fault")

    def _record(self, names: list[Hashable], answer: Answer) -> None:
        self._answers |= dict.fromkeys(names, answer)
        self._outcomes[answer.outcome] += len(names)
        self._on_answer(self._outcomes, self._gate.usage)

    def _missing(self) -> float:
        if not self._quotas:
            return math.inf
        return self._quotas.missing(self._outcomes[EMBODIED], self._outcomes[NEUTRAL])

    def _has_room(self) -> bool:
        """Rows that wait for a retry count too, or an outage would run through the whole sample."""
        open_rows = sum(map(len, self._waiting.values()))
        return open_rows < self._missing() and len(self._waiting) < self._limits.in_flight

    async def _wait_until(self, condition: Callable[[], bool]) -> None:
        """Or until no request is open, or one has met a fatal fault."""
        while self._tasks and not self._fatal and not condition():
            await asyncio.wait(self._tasks, return_when=asyncio.FIRST_COMPLETED)


async def _each(batches: Batches) -> AsyncIterator[tuple[Hashable, Mention]]:
    """Replies keep being stored while a batch is fetched, and during a long run of cached rows."""
    remaining = iter(batches)
    while (batch := await asyncio.to_thread(next, remaining, None)) is not None:
        for item in batch:
            yield item
            await asyncio.sleep(0)
