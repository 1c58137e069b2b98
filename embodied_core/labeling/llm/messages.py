"""What goes to a server and what comes back."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from embodied_core.labeling.llm.prompts import Prompt
from embodied_core.labeling.llm.settings import Server
from embodied_core.mentions.mention import Mention
from embodied_core.store.files import fingerprint

_BYTES_PER_TOKEN = 4
_TOKENS_PER_MESSAGE = 8
_HIDDEN_PREAMBLE_TOKENS = 100  # a chat template may add a system message of its own


@dataclass(frozen=True, kw_only=True)
class Request:
    """`key` stands for all that decides the reply. No token is shorter than a byte, hence the most."""

    key: str
    body: dict[str, Any]
    likely_prompt_tokens: int
    most_prompt_tokens: int
    most_completion_tokens: int

    @classmethod
    def about(cls, mention: Mention, prompt: Prompt, server: Server) -> "Request":
        messages = prompt.messages(mention)
        body = {**server.options, "messages": messages}
        size = sum(len(message["content"].encode(errors="replace")) for message in messages)
        framing = _TOKENS_PER_MESSAGE * len(messages)
        return cls(
            key=fingerprint(server.base_url, body),
            body=body,
            likely_prompt_tokens=size // _BYTES_PER_TOKEN + framing,
            most_prompt_tokens=size + framing + _HIDDEN_PREAMBLE_TOKENS,
            most_completion_tokens=body["max_completion_tokens"],
        )


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    finish_reason: str | None = None
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class Trouble(Enum):
    REFUSED = auto()  # this request will never be taken; others may be
    THROTTLED = auto()
    SERVER_ERROR = auto()
    UNREACHABLE = auto()
    LOST = auto()  # sent and not answered, so it may have been paid for


@dataclass(frozen=True)
class Fault:
    """A request without a reply. What no retry and no other row can get past is raised instead."""

    trouble: Trouble
    message: str
    retry_after: float | None = None
