"""One request to an OpenAI-compatible server. Credentials are read here, and never leave this object."""

import asyncio
import base64
import os
import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

import httpx2
import openai

from embodied_core.errors import EmbodiedError
from embodied_core.labeling.llm.messages import Fault, Reply, Trouble
from embodied_core.labeling.llm.settings import OPENAI_URL, URL_VARIABLE, Server, public_url

MAX_RETRY_AFTER_SECONDS = 600

_CONNECT_SECONDS = 10
_SHORTEST_SECRET = 4  # a stand-in such as "x" is no secret, and hiding it would garble replies
_MASKED_KEY = r"\bsk-[\w*.-]{6,}|(?<![\w-])[\w-]++\*{4,}+[\w-]+"
_NO_FUNDS = re.compile(r"insufficient_quota|credit.balance|(?:spend|usage)_limit_exceeded|billing_hard_limit")
_BAD_KEY = re.compile(r"(?:invalid|incorrect).api.key|api.key not valid")
_BAD_MODEL = re.compile(
    r"model_not_found|(?:unknown|invalid|no such) model|not a valid model|is pinned to"
    r"|model \S+ (?:does not exist|(?:was |is )?not found)"
)
_BAD_CONTENT = re.compile(r"content.(?:filter|policy)|moderation|flagged")
_OPTION_FIXES = {
    "temperature": "If the model reasons, add --reasoning-effort none, or low if it has no such setting.",
    "reasoning_effort": "Give --reasoning-effort a value that the model has, or leave it out.",
    "max_completion_tokens": "Give another --max-tokens.",
}


class Client:
    def __init__(self, server: Server) -> None:
        self._server = server
        key = os.environ.get(server.key_env, "").strip()
        if not key and server.base_url == OPENAI_URL:
            raise EmbodiedError(
                f"{server.key_env} is not set. Set it (on a cluster, on each node before Ray starts), "
                "or name a local server with --base-url."
            )
        if not (key.isascii() and key.isprintable()):
            raise EmbodiedError(f"{server.key_env} holds characters that no key has. Copy the key again.")
        private = urlsplit(_private_url(server))
        login = (unquote(private.username or ""), unquote(private.password or ""))
        query = dict(parse_qsl(private.query))
        basic = base64.b64encode(":".join(login).encode()).decode() if any(login) else ""
        secrets = {key, *login, private.password or "", basic, *query.values(), private.query}
        longest_first = sorted((s for s in secrets if len(s) >= _SHORTEST_SECRET), key=len, reverse=True)
        self._secret = re.compile("|".join([*map(re.escape, longest_first), _MASKED_KEY]))
        self._openai = openai.AsyncOpenAI(
            api_key=key or "none",
            base_url=server.base_url,
            default_headers={"Authorization": f"Basic {basic}"} if basic else None,
            default_query=query,
            max_retries=0,  # each attempt must pass the shared limits
            timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
        )

    async def send(self, body: dict[str, Any]) -> Reply | Fault:
        try:
            async with asyncio.timeout(self._server.timeout):
                response = await self._openai.post("/chat/completions", body=body, cast_to=httpx2.Response)
        except TimeoutError:
            return Fault(Trouble.LOST, f"no reply in {self._server.timeout:g} s; see --timeout")
        except openai.APIConnectionError as error:
            unsent = isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout)
            cause = self._shown(str(error.__cause__ or "") or str(error))
            return Fault(Trouble.UNREACHABLE if unsent else Trouble.LOST, cause)
        except openai.APIStatusError as error:
            response = error.response
        # Outside the handlers, so that no traceback can chain to the server's own words.
        return self._reply(response) if response.is_success else self._fault(response)

    async def close(self) -> None:
        await self._openai.close()

    def _reply(self, response: httpx2.Response) -> Reply | Fault:
        try:
            completion = response.json()
            choice, usage = completion["choices"][0], completion.get("usage") or {}
            text, refusal = choice["message"].get("content") or "", choice["message"].get("refusal")
            if isinstance(text, list):
                text = "".join(part.get("text", "") for part in text)
            counts = (usage.get(name) for name in ("prompt_tokens", "completion_tokens"))
            return Reply(
                self._hidden(refusal or text),
                "content_filter" if refusal else choice.get("finish_reason"),
                *(None if count is None else int(count) for count in counts),
            )
        except (ValueError, LookupError, TypeError, AttributeError):
            return Fault(Trouble.LOST, f"not a chat completion: {self._shown(response.text)}")

    def _fault(self, response: httpx2.Response) -> Fault:
        status, text, server = response.status_code, response.text.lower(), self._server
        error = _error_in(response)
        said = f"HTTP {status}: {self._shown(str(error.get('message') or response.text))}"
        if status == 401 or _BAD_KEY.search(text):  # the server's words may quote a part of the key
            raise EmbodiedError(
                f"{server.host} refused the API key (HTTP {status}). "
                f"Check {server.key_env}. On a cluster, each node reads it when Ray starts."
            )
        if status == 402 or _NO_FUNDS.search(text):
            raise EmbodiedError(f"The account has no credit or quota left ({said}). Add funds to it.")
        if status in (404, 405) or error.get("param") == "model" or _BAD_MODEL.search(text):
            raise EmbodiedError(
                f"{server.host} does not serve the model {server.model!r} at this address ({said}). "
                "Check --model, and the base URL, which most often ends in /v1."
            )
        if status == 403 and not _BAD_CONTENT.search(text):
            raise EmbodiedError(f"{server.host} denies access ({said}). Check what the key may use.")
        if fix := _OPTION_FIXES.get(str(error.get("param"))):
            raise EmbodiedError(f"{server.model} refuses a setting ({said}). {fix}")
        if status < 500 and status not in (408, 409, 429):
            return Fault(Trouble.REFUSED, said)
        wait = _retry_after(response.headers)
        if wait and wait > MAX_RETRY_AFTER_SECONDS:
            raise EmbodiedError(
                f"{server.host} asks for a wait of {wait / 60:,.0f} minutes ({said}), "
                "most likely for a daily limit. Run the same command after that."
            )
        return Fault(Trouble.THROTTLED if status == 429 else Trouble.SERVER_ERROR, said, wait)

    def _hidden(self, text: str) -> str:
        """Also without half characters, which a reply that was cut short may end in."""
        return self._secret.sub("[hidden]", text).encode(errors="replace").decode()

    def _shown(self, text: str) -> str:
        return "".join(filter(str.isprintable, " ".join(self._hidden(text).split())[:300]))


def _private_url(server: Server) -> str:
    """This node's own spelling of the URL, which may hold credentials."""
    url = os.environ.get(URL_VARIABLE, "").strip()
    with suppress(EmbodiedError):
        if public_url(url) == server.base_url:
            return url
    return server.base_url


def _error_in(response: httpx2.Response) -> dict[str, Any]:
    with suppress(ValueError, AttributeError):
        if isinstance(error := response.json().get("error"), dict):
            return error
    return {}


def _retry_after(headers: httpx2.Headers) -> float | None:
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            return max(0, float(headers[name]) / per_second)
    with suppress(KeyError, ValueError):
        return max(0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
