"""Whom to ask, and how much. Nothing here holds a credential, so all of it may be logged or sent."""

import math
import os
from dataclasses import dataclass, field, fields
from typing import Any
from urllib.parse import urlsplit

from embodied_core.errors import EmbodiedError

OPENAI_URL = "https://api.openai.com/v1"
URL_VARIABLE = "OPENAI_BASE_URL"
PAPER_EMBODIED = 7000

_ANSWER_TOKENS, _REASONING_TOKENS = 16, 2048
_MIN_CONCURRENCY = 32


@dataclass(frozen=True, kw_only=True)
class Server:
    """A model on an OpenAI-compatible server. `key_env` names the variable that holds the key."""

    model: str
    base_url: str = field(default_factory=lambda: public_url(os.environ.get(URL_VARIABLE) or OPENAI_URL))
    key_env: str = "OPENAI_API_KEY"
    max_tokens: int | None = None
    reasoning_effort: str | None = None
    timeout: float = 120

    def __post_init__(self) -> None:
        if not self.model.strip():
            raise EmbodiedError("The model's name is empty. Name one that the server has, with --model.")
        public = public_url(self.base_url)
        if "@" in urlsplit(self.base_url).netloc or "?" in self.base_url:
            raise EmbodiedError(
                "The base URL holds a login or a query, and Ray records a job's arguments. "
                f"Put the URL in {URL_VARIABLE} on each node, and leave out --base-url."
            )
        if not (self.key_env.isidentifier() and self.key_env.isupper()):
            raise EmbodiedError("--key-env takes the name of a variable, such as MY_API_KEY, not the key.")
        object.__setattr__(self, "base_url", public)
        _require_positive(self, "max_tokens", "timeout")

    @property
    def host(self) -> str:
        return urlsplit(self.base_url).netloc

    @property
    def options(self) -> dict[str, Any]:
        """A request without its messages. A model that reasons takes no temperature, and needs room."""
        reasons = self.reasoning_effort not in (None, "none")
        options = {
            "model": self.model,
            "max_completion_tokens": self.max_tokens or (_REASONING_TOKENS if reasons else _ANSWER_TOKENS),
            "temperature": None if reasons else 0,
            "reasoning_effort": self.reasoning_effort,
        }
        return {name: value for name, value in options.items() if value is not None}


@dataclass(frozen=True, kw_only=True)
class Limits:
    """For one command, over all its actors. Prices are for a million tokens."""

    max_requests: int = 1000
    max_cost: float | None = None
    input_price: float | None = None
    output_price: float | None = None
    requests_per_minute: int | None = None
    tokens_per_minute: int | None = None
    concurrency: int | None = None

    def __post_init__(self) -> None:
        _require_positive(self, "requests_per_minute", "tokens_per_minute", "concurrency")
        _require_positive(self, "max_requests", "max_cost", "input_price", "output_price", or_zero=True)
        if (self.input_price is None) != (self.output_price is None):
            raise EmbodiedError("One price is missing. Give both --input-price and --output-price.")
        if self.max_cost is not None and self.input_price is None:
            raise EmbodiedError(
                "A spending cap needs prices. Add --input-price and --output-price, for a million tokens."
            )

    @property
    def in_flight(self) -> int:
        """By default, enough to reach the limit on requests when a reply takes two seconds."""
        return self.concurrency or max(_MIN_CONCURRENCY, (self.requests_per_minute or 0) // 30)

    def cost(self, prompt_tokens: int, completion_tokens: int) -> float:
        return (prompt_tokens * (self.input_price or 0) + completion_tokens * (self.output_price or 0)) / 1e6


@dataclass(frozen=True, kw_only=True)
class Quotas:
    embodied: int
    neutral: int

    def __post_init__(self) -> None:
        _require_positive(self, "embodied", "neutral", or_zero=True)

    def missing(self, embodied: float, neutral: float) -> float:
        return max(self.embodied - embodied, 0) + max(self.neutral - neutral, 0)


def public_url(url: str) -> str:
    """Without its login and query."""
    try:
        parts = urlsplit(url.strip())
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        raise EmbodiedError("The base URL is not a web address. Write it as in http://localhost:8000/v1")
    path = parts.path.rstrip("/").removesuffix("/chat/completions")
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}"


def split_options(options: dict[str, Any]) -> tuple[Server, Limits]:
    """From flat keyword options, in which None stands for the default."""
    given = {name: value for name, value in options.items() if value is not None}
    limits = {item.name: given.pop(item.name) for item in fields(Limits) if item.name in given}
    return Server(**given), Limits(**limits)


def _require_positive(settings: object, *names: str, or_zero: bool = False) -> None:
    for name in names:
        value = getattr(settings, name)
        if value is not None and not (0 < value < math.inf or (or_zero and value == 0)):
            least = "of 0 or more" if or_zero else "above 0"
            raise EmbodiedError(f"--{name.replace('_', '-')} is {value}. Give a number {least}.")
