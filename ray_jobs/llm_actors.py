"""The actors that make requests. Each reads the key from its own node's environment."""

import asyncio
from itertools import count
from typing import Any

import ray

from embodied_core.labeling.llm.messages import Fault, Reply, Trouble
from embodied_core.labeling.llm.settings import Server
from ray_jobs.session import worker_errors

_SILENCE_SECONDS = 30  # past the request's own timeout, the actor itself must be stuck


class Requester:
    async def open(self, server: Server) -> None:
        from embodied_core.labeling.llm.client import Client

        self._client = Client(server)

    async def send(self, body: dict[str, Any]) -> Reply | Fault:
        return await self._client.send(body)


class RequesterPool:
    """Starts at the first request. Ray repeats no call, as each attempt must pass the shared limits."""

    def __init__(self, server: Server, size: int) -> None:
        self._server, self._size = server, size
        self._opening: dict[Any, asyncio.Future[None]] = {}
        self._turns = count()

    async def send(self, body: dict[str, Any]) -> Reply | Fault:
        actor, opened = await self._next()
        try:
            with worker_errors():
                opened.result()
                async with asyncio.timeout(self._server.timeout + _SILENCE_SECONDS):
                    return await actor.send.remote(body)
        except (ray.exceptions.RayActorError, TimeoutError):
            if self._opening.pop(actor, None):
                ray.kill(actor)
            return Fault(Trouble.LOST, "the actor that made the request died")

    def close(self) -> None:
        for actor, opened in self._opening.items():
            if not opened.cancel():
                opened.exception()  # marks it as seen
            ray.kill(actor)

    async def _next(self) -> tuple[Any, asyncio.Future[None]]:
        """The next actor that is ready, so that requests do not pile up behind a replacement."""
        while True:
            while len(self._opening) < self._size:
                # They only wait on the network. Holding no CPU, any number of them fits any cluster.
                actor = ray.remote(num_cpus=0, scheduling_strategy="SPREAD")(Requester).remote()
                self._opening[actor] = asyncio.ensure_future(actor.open.remote(self._server))
            if ready := [item for item in self._opening.items() if item[1].done()]:
                return ready[next(self._turns) % len(ready)]
            await asyncio.wait(self._opening.values())
