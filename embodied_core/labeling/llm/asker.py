"""Seeing one request through: retries, the cache, and telling one bad row from a bad server."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from typing import Any

from embodied_core.errors import EmbodiedError
from embodied_core.labeling.llm.answers import EMPTY, FAILED, REFUSED, Answer, read_answer
from embodied_core.labeling.llm.cache import Cache
from embodied_core.labeling.llm.gate import Gate, Ticket
from embodied_core.labeling.llm.messages import Fault, Reply, Trouble
from embodied_core.labeling.llm.settings import Server

Send = Callable[[dict[str, Any]], Awaitable[Reply | Fault]]

ATTEMPTS = 6
FIRST_BACKOFF_SECONDS, MAX_BACKOFF_SECONDS = 0.5, 30.0
OUTAGE_SECONDS, _THROTTLED_SECONDS = 30.0, 600.0
_THROTTLED_ATTEMPTS = 20
_UNREACHABLE_ATTEMPTS = 3  # if the server has never answered
_OUTAGE_ROWS = 5
_HOPELESS_ROWS = 20


class Asker:
    def __init__(self, send: Send, server: Server, gate: Gate, cache: Cache) -> None:
        self._send, self._server, self._gate, self._cache = send, server, gate, cache
        self._last_fault: Fault | None = None
        self._has_worked = False  # some request with these settings got a reply, now or earlier
        self._troubled: dict[str, float] = {}  # each request's first fault since the last reply to any
        self._replies = self._refusals = self._cut_short = self._outage_rows = 0

    def recall(self, key: str) -> Answer | None:
        if key not in self._cache.replies:
            return None
        self._has_worked = True
        return read_answer(self._cache.replies[key])

    async def ask(self, ticket: Ticket | None) -> Answer | None:
        """None if the gate closed before a retry."""
        replies_before, faults = self._replies, []
        while ticket:
            outcome = await self._send(ticket.request.body)
            if isinstance(outcome, Reply):
                await self._cache.add(ticket.request.key, outcome)  # it is in flight until it is safe
                self._gate.leave(ticket, outcome)
                return self._answered(outcome)
            self._last_fault = outcome
            faults.append(outcome.trouble)
            self._gate.leave(ticket, outcome)
            if outcome.trouble is Trouble.REFUSED:
                return self._refused(outcome)
            if faults.count(Trouble.UNREACHABLE) >= _UNREACHABLE_ATTEMPTS and not self._replies:
                raise self._explain(outcome)
            is_told_to_wait = bool(outcome.retry_after) or outcome.trouble is Trouble.THROTTLED
            if self._is_down(ticket.request.key, is_told_to_wait):
                raise self._explain(outcome)
            wait = outcome.retry_after or _backoff(len(faults))
            if is_told_to_wait:
                self._gate.pause(wait)  # the limit is the account's, so every row waits
            throttled = faults.count(Trouble.THROTTLED)
            if len(faults) - throttled >= ATTEMPTS or throttled >= _THROTTLED_ATTEMPTS:
                return self._failed(outcome, in_outage=self._replies == replies_before)
            await asyncio.sleep(0 if self._gate.closed_by else wait)
            ticket = await self._gate.enter(ticket.request)
        return None

    def require_any_reply(self) -> None:
        if self._last_fault and not self._has_worked:
            raise self._explain(self._last_fault)

    def _is_down(self, key: str, is_told_to_wait: bool) -> bool:
        """Rows take turns, so it could be hours before one of them has used up its slow attempts."""
        self._troubled.setdefault(key, now := time.monotonic())
        patience = _THROTTLED_SECONDS if is_told_to_wait else max(2 * self._server.timeout, OUTAGE_SECONDS)
        return len(self._troubled) >= _OUTAGE_ROWS and now - min(self._troubled.values()) > patience

    def _explain(self, fault: Fault) -> EmbodiedError:
        host, said = self._server.host, fault.message
        if fault.trouble is Trouble.UNREACHABLE:
            return EmbodiedError(f"Cannot reach {host} ({said}). Start the server, or check the base URL.")
        if fault.trouble is Trouble.REFUSED:
            return EmbodiedError(f"{host} refuses every request ({said}). Check --model and the options.")
        return EmbodiedError(f"Requests to {host} keep failing ({said}). Check the server and the base URL.")

    def _answered(self, reply: Reply) -> Answer:
        answer = read_answer(reply)
        self._has_worked = True
        self._replies += 1
        self._outage_rows = 0
        self._troubled.clear()
        self._cut_short += reply.finish_reason == "length" and answer.unlabelled_because == EMPTY
        if self._cut_short == self._replies == _HOPELESS_ROWS:
            raise EmbodiedError(
                f"{self._server.model} ran out of tokens before it answered, {_HOPELESS_ROWS} times in a "
                "row, most likely by reasoning. Add --reasoning-effort none, or raise --max-tokens."
            )
        return answer

    def _refused(self, fault: Fault) -> Answer:
        self._refusals += 1
        if self._refusals >= _HOPELESS_ROWS and not self._has_worked:
            raise self._explain(fault)
        return Answer(unlabelled_because=REFUSED, raw_reply=fault.message)

    def _failed(self, fault: Fault, *, in_outage: bool) -> Answer:
        self._outage_rows += in_outage
        if self._outage_rows >= _OUTAGE_ROWS:
            raise self._explain(fault)
        return Answer(unlabelled_because=FAILED, raw_reply=fault.message)


def _backoff(faults: int) -> float:
    return min(FIRST_BACKOFF_SECONDS * 2 ** (faults - 1), MAX_BACKOFF_SECONDS) * random.uniform(0.75, 1.25)
