"""The actors that make requests. No key travels between nodes: each reads its own environment."""

import asyncio
import os
from itertools import count
from typing import Any

import ray

from embodied_core.errors import EmbodiedError
from embodied_core.labeling.llm.messages import Fault, Reply, Trouble
from embodied_core.labeling.llm.settings import URL_VARIABLE, Server

_SILENCE_SECONDS = 30  # past the request's own timeout, the actor itself must be stuck


class Requester:
    """A fault that the user can mend is returned, as Ray would wrap a raised one in a traceback."""

    async def open(self, server: Server, environment: dict[str, str]) -> EmbodiedError | None:
        from embodied_core.labeling.llm.client import Client

        os.environ.update(environment)
        try:
            self._client = Client(server)
        except EmbodiedError as error:
            return error
        return None

    async def send(self, body: dict[str, Any]) -> Reply | Fault | EmbodiedError:
        try:
            return await self._client.send(body)
        except EmbodiedError as error:
            return error


class RequesterPool:
    """Starts at the first request. Ray repeats no call, as each attempt must pass the shared limits."""

    def __init__(self, server: Server, size: int) -> None:
        self._server, self._size = server, size
        self._opening: dict[Any, asyncio.Future[EmbodiedError | None]] = {}
        self._turns = count()
        # On one machine a key that was set after Ray started, as in a notebook, must work too.
        names = (server.key_env, URL_VARIABLE) if len(ray.nodes()) == 1 else ()
        self._environment = {name: os.environ[name] for name in names if name in os.environ}

    async def send(self, body: dict[str, Any]) -> Reply | Fault:
        actor = await self.next_ready()
        try:
            async with asyncio.timeout(self._server.timeout + _SILENCE_SECONDS):
                outcome = self._opening[actor].result() or await actor.send.remote(body)
        except (ray.exceptions.RayActorError, ray.exceptions.OutOfMemoryError, TimeoutError):
            if self._opening.pop(actor, None):
                ray.kill(actor)
            return Fault(Trouble.LOST, "the actor that made the request died")
        if isinstance(outcome, EmbodiedError):
            raise outcome
        return outcome

    async def next_ready(self) -> Any:
        """Dead actors are replaced, and requests do not wait for a replacement while another is ready."""
        while True:
            while len(self._opening) < self._size:
                # They only wait on the network. Holding no CPU, any number of them fits any cluster.
                actor = ray.remote(num_cpus=0, scheduling_strategy="SPREAD")(Requester).remote()
                opened = actor.open.remote(self._server, self._environment)
                self._opening[actor] = asyncio.ensure_future(opened)
            if ready := [actor for actor, opened in self._opening.items() if opened.done()]:
                return ready[next(self._turns) % len(ready)]
            await asyncio.wait(self._opening.values())

    def close(self) -> None:
        for actor, opened in self._opening.items():
            if not opened.cancel():
                opened.exception()  # marks it as seen
            ray.kill(actor)
