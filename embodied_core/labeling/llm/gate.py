"""The one place that every request passes: rates, caps, and how many may be in flight."""

import asyncio
import math
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass

from embodied_core.errors import EmbodiedError
from embodied_core.labeling.llm.messages import Fault, Reply, Request, Trouble
from embodied_core.labeling.llm.settings import Limits

REQUEST_CAP, SPENDING_CAP = "request_cap", "spending_cap"

_MINUTE = 60.0
_CATCH_UP_SECONDS = 0.05  # a late timer is made up for; a longer lull earns no burst
_FIRST_WINDOW = 4  # so that a bad key or model shows before many requests are out


class Pace:
    """At most `limit` a minute, spread evenly, as servers also count by the second.

    The server meets a request at some time between its start and its end. It therefore counts here from
    its start until a minute after its end, and no delay on the way can crowd one of the server's minutes.
    """

    def __init__(self, limit: float | None) -> None:
        self._limit = limit or math.inf
        self._counted = 0
        self._ended: deque[tuple[float, int]] = deque()
        self._due = -math.inf

    def wait(self, most: int, now: float) -> float:
        """Seconds until it is worth asking again, or none if a request may start."""
        while self._ended and self._ended[0][0] + _MINUTE <= now:
            self._counted -= self._ended.popleft()[1]
        if self._counted and self._counted + most > self._limit:
            return self._ended[0][0] + _MINUTE - now if self._ended else _MINUTE
        return max(self._due - now, 0)

    def start(self, most: int, likely: int, now: float) -> None:
        self._counted += most
        due = self._due if now - self._due <= _CATCH_UP_SECONDS else now
        self._due = due + likely * _MINUTE / self._limit

    def end(self, most: int, used: int, now: float) -> None:
        self._counted += used - most
        self._ended.append((now, used))


@dataclass(kw_only=True)
class Usage:
    """What one command used. A request that was lost on the way costs the most that it could."""

    requests: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cost: float = 0


@dataclass(frozen=True, eq=False)
class Ticket:
    request: Request
    most_tokens: int
    most_cost: float


class Gate:
    def __init__(self, limits: Limits) -> None:
        self.usage = Usage()
        self.closed_by: str | None = None
        self._limits = limits
        self._requests, self._tokens = Pace(limits.requests_per_minute), Pace(limits.tokens_per_minute)
        self._in_flight: set[Ticket] = set()
        self._window = min(_FIRST_WINDOW, limits.in_flight)
        self._growth = limits.in_flight  # the first reply opens the window wide
        self._paused_until = -math.inf
        self._longest_completion = 0  # some servers ignore the cap on a reply
        self._turn, self._changed = asyncio.Lock(), asyncio.Event()

    async def enter(self, request: Request) -> Ticket | None:
        """Waits, first come first served, until the request may start. None once the gate is closed."""
        if (tokens := _likely_tokens(request)) > (self._limits.tokens_per_minute or math.inf):
            raise EmbodiedError(f"One request takes about {tokens:,} tokens. Raise --tokens-per-minute.")
        async with self._turn:
            while not self.closed_by:
                most = (
                    request.most_prompt_tokens,
                    max(request.most_completion_tokens, self._longest_completion),
                )
                ticket = Ticket(request, sum(most), self._limits.cost(*most))
                if self.usage.requests >= self._limits.max_requests:
                    self.close(REQUEST_CAP)
                elif not self._in_flight and not self._can_afford(ticket):
                    self.close(SPENDING_CAP)
                elif wait := self._wait(ticket):
                    self._changed.clear()
                    with suppress(TimeoutError):
                        async with asyncio.timeout(wait):
                            await self._changed.wait()
                else:
                    return self._start(ticket)
        return None

    def leave(self, ticket: Ticket, outcome: Reply | Fault) -> None:
        request, tokens = ticket.request, _likely_tokens(ticket.request)
        if isinstance(outcome, Reply):
            self._window = min(self._window + self._growth, self._limits.in_flight)
            self._growth = 1
            self._longest_completion = max(self._longest_completion, outcome.completion_tokens or 0)
            used = (outcome.prompt_tokens or 0, outcome.completion_tokens or 0)
            self.usage.prompt_tokens += used[0]
            self.usage.completion_tokens += used[1]
            self.usage.cost += self._limits.cost(*used) if used[0] else ticket.most_cost
            tokens = max(tokens, used[0] + max(used[1], request.most_completion_tokens))
        else:
            if outcome.trouble in (Trouble.THROTTLED, Trouble.LOST):
                self._window, self._growth = max(self._window // 2, 1), 1
            if outcome.trouble is Trouble.LOST:
                self.usage.cost += ticket.most_cost
        now = time.monotonic()
        self._requests.end(1, 1, now)
        self._tokens.end(ticket.most_tokens, tokens, now)
        self._in_flight.remove(ticket)
        self._changed.set()

    def pause(self, seconds: float) -> None:
        self._paused_until = max(self._paused_until, time.monotonic() + seconds)

    def close(self, reason: str) -> None:
        self.closed_by = reason
        self._changed.set()

    def _can_afford(self, ticket: Ticket) -> bool:
        cap = self._limits.max_cost
        return cap is None or self.usage.cost + sum(t.most_cost for t in (*self._in_flight, ticket)) <= cap

    def _wait(self, ticket: Ticket) -> float:
        if len(self._in_flight) >= self._window or not self._can_afford(ticket):
            return _MINUTE  # the end of a request cuts any wait short
        now = time.monotonic()
        return max(
            self._paused_until - now, self._requests.wait(1, now), self._tokens.wait(ticket.most_tokens, now)
        )

    def _start(self, ticket: Ticket) -> Ticket:
        now = time.monotonic()
        self._requests.start(1, 1, now)
        self._tokens.start(ticket.most_tokens, _likely_tokens(ticket.request), now)
        self._in_flight.add(ticket)
        self.usage.requests += 1
        return ticket


def _likely_tokens(request: Request) -> int:
    """Servers count the cap on a reply against the rate, however short the reply is."""
    return request.likely_prompt_tokens + request.most_completion_tokens
