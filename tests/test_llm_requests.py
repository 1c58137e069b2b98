"""Faults, limits, caps and the cache, against a server on loopback and without Ray."""

import asyncio
import base64
import random
import socket
import threading
import time
from contextlib import closing
from email.utils import formatdate
from types import SimpleNamespace

import pytest
from fake_llm import DROP, FakeServer, Http, busiest, error, says, sentences
from hypothesis import given
from hypothesis import strategies as st

from embodied_core.errors import EmbodiedError
from embodied_core.labeling.llm import asker
from embodied_core.labeling.llm.cache import Cache
from embodied_core.labeling.llm.client import Client
from embodied_core.labeling.llm.gate import Gate, Pace
from embodied_core.labeling.llm.labeller import Labeller, label_mentions
from embodied_core.labeling.llm.messages import Fault, Reply, Request, Trouble
from embodied_core.labeling.llm.prompts import PAPER, PLAIN
from embodied_core.labeling.llm.settings import Limits, Quotas, Server, split_options
from embodied_core.mentions.mention import Mention

KEY = "plain-4f9c2e7a-not-a-real-key"
MENTIONS = [Mention(text, 3, text.index(" ", 3), text.split()[1]) for text in sentences(200)]
RIGHT = ["neutral" if n % 5 else "embodied" for n in range(200)]
FIRST = MENTIONS[0].sentence


@pytest.fixture
def server(monkeypatch):
    with FakeServer() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        monkeypatch.setattr(asker, "FIRST_BACKOFF_SECONDS", 0.001)
        yield server


@pytest.fixture
def ask(server, tmp_path):
    def ask(count, *, mentions=MENTIONS, prompt=PLAIN, model="fake", **options):
        asked, limits = split_options({"model": model, **options})
        return label_mentions(mentions[:count], asked, cache=tmp_path, prompt=prompt, limits=limits)

    return ask


def outcomes(result):
    return [answer.outcome for _, answer in sorted(result.answers.items())]


@pytest.mark.parametrize(
    "fault",
    [
        error(429),
        error(500),
        Http(502, "<html>"),
        error(503),
        error(408),
        DROP,
        Http(200, "<html>"),
        Http(200, {}),
    ],
)
def test_what_is_transient_is_tried_again(server, ask, fault):
    server.respond = lambda call: fault if call.attempt < 3 else None
    result = ask(6)
    assert outcomes(result) == RIGHT[:6] and result.usage.requests == len(server.calls) == 18


def test_a_request_that_hangs_is_given_up_and_tried_again(server, ask):
    server.respond = lambda call: server.hang() if call.number == 1 else None
    assert outcomes(ask(6, timeout=1)) == RIGHT[:6]
    assert server.calls[0].prompt in server.repeats()


@pytest.mark.parametrize(
    "header",
    [
        lambda: {"Retry-After": "0.4"},
        lambda: {"retry-after-ms": 400},
        lambda: {"Retry-After": formatdate(time.time() + 1.5, usegmt=True)},
    ],
)
def test_retry_after_is_honoured(server, ask, header):
    server.respond = lambda call: error(429, headers=header()) if call.number == 1 else None
    assert outcomes(ask(3, concurrency=1)) == RIGHT[:3]
    assert server.calls[1].time - server.calls[0].time >= 0.4


def test_retry_after_holds_back_the_other_rows_too(tmp_path):
    times = []

    async def send(body):
        times.append(time.monotonic())
        return Fault(Trouble.THROTTLED, "", 0.3) if len(times) == 1 else Reply("No")

    label_with(send, tmp_path, 20)
    assert len(times) == 21 and times[1] - times[0] >= 0.3


@pytest.mark.parametrize(
    ("response", "message"),
    [
        (error(401, f"Incorrect API key provided: {KEY}"), "refused the API key"),
        (
            error(404, "The model `fake` does not exist", code="model_not_found"),
            "does not serve the model 'fake'",
        ),
        (error(429, "You exceeded your quota", type="insufficient_quota"), "no credit"),
        (error(429, code="credit_balance_exhausted"), "no credit"),
        (error(429, code="project_spend_limit_exceeded"), "no credit"),
        (error(403, f"{KEY} may not"), "denies access"),
        (error(400, "Unsupported value", param="temperature"), "--reasoning-effort none"),
        (error(429, headers={"Retry-After": 7200}), "120 minutes"),
    ],
)
def test_what_no_retry_can_mend_stops_at_once(server, ask, response, message):
    server.respond = lambda call: response
    with pytest.raises(EmbodiedError, match=message) as caught:
        ask(200)
    assert len(server.calls) <= 4 and not server.repeats()
    assert KEY not in str(caught.value) and caught.value.__context__ is None


@pytest.mark.parametrize(
    ("response", "message"),
    [
        (error(400), "refuses every request"),
        (error(500), "keep failing"),
        (says("", "length"), "--max-tokens"),
    ],
)
def test_a_server_that_never_answers_does_not_get_the_whole_sample(server, ask, response, message):
    server.respond = lambda call: response
    with pytest.raises(EmbodiedError, match=message):
        ask(200, concurrency=4)
    assert len(server.attempts) < 30


def test_a_server_that_hangs_on_everything_is_given_up_before_every_row_has_had_its_turns(
    server, ask, monkeypatch
):
    monkeypatch.setattr(asker, "OUTAGE_SECONDS", 0)
    server.respond = lambda call: server.hang()
    with pytest.raises(EmbodiedError, match="see --timeout"):
        ask(200, timeout=0.1)
    assert len(server.calls) < 20


def test_a_server_that_is_not_there_is_explained(ask):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(EmbodiedError, match=r"Cannot reach 127\.0\.0\.1"):
            ask(200, base_url=f"http://127.0.0.1:{unused.getsockname()[1]}/v1")


@pytest.mark.parametrize(
    ("response", "outcome"),
    [
        (error(400, code="content_filter"), "refused"),
        (error(403, "Your input was flagged"), "refused"),
        (says(None, refusal="No."), "refused"),
        (says("No", "content_filter"), "refused"),
        (error(500), "failed"),
        (says(None), "empty"),
        (says("Hm \ud83d"), "unclear"),
    ],
)
def test_one_bad_row_is_unlabelled_and_costs_no_other(server, ask, response, outcome):
    server.respond = lambda call: response if FIRST in call.prompt else None
    result = ask(12)
    assert outcomes(result) == [outcome, *RIGHT[1:12]] and result.answers[0].label is None


def test_no_request_is_paid_for_twice_unless_it_has_changed(server, ask):
    assert outcomes(ask(20, mentions=MENTIONS[:10] * 2)) == RIGHT[:10] * 2
    assert len(server.calls) == 10
    assert outcomes(ask(15)) == RIGHT[:15] and len(server.calls) == 15
    for change in ({"model": "other"}, {"prompt": PAPER}, {"max_tokens": 5}):
        assert ask(2, **change).usage.requests == 2


def test_replies_before_a_fatal_fault_are_kept_and_a_damaged_line_costs_one_request(server, ask, tmp_path):
    server.respond = lambda call: error(402) if call.number > 10 else None
    with pytest.raises(EmbodiedError, match="will not be paid again"):
        ask(30, concurrency=1)
    (file,) = tmp_path.iterdir()
    file.write_bytes(file.read_bytes()[:-9])
    server.respond = lambda call: None
    assert ask(30).usage.requests == 21


def test_the_cache_may_be_in_an_object_store(server, tmp_path):
    cache = f"memory://{tmp_path.name}/cache"
    runs = [label_mentions(MENTIONS[:count], Server(model="fake"), cache=cache) for count in (5, 8)]
    assert [result.usage.requests for result in runs] == [5, 3]


def test_the_cap_on_requests_counts_retries_and_the_next_command_goes_on(server, ask):
    server.respond = lambda call: error(500) if call.number % 3 == 0 else None
    assert ask(60, max_requests=30).stopped_by == "request_cap" and len(server.calls) == 30
    server.respond = lambda call: None
    result = ask(60)
    assert outcomes(result) == RIGHT[:60] and result.usage.requests == 40


def test_the_spending_cap_counts_requests_in_flight_and_lost_ones(server, ask):
    """A reply costs 0.104. Nothing after the first is answered until the whole window could be out."""
    opened = threading.Event()
    threading.Timer(0.5, opened.set).start()

    def respond(call):
        if call.number > 1:
            opened.wait()
        return DROP if call.number == 3 else None

    server.respond = respond
    result = ask(200, max_cost=2, input_price=1000, output_price=2000)
    assert result.stopped_by == "spending_cap"
    assert 0.5 < len(server.calls) * 0.104 <= result.usage.cost <= 2


@pytest.mark.parametrize("limit", [{"requests_per_minute": 1200}, {"tokens_per_minute": 120_000}])
def test_requests_are_spread_over_the_minute(ask, limit):
    start = time.monotonic()
    ask(11, **limit)
    assert time.monotonic() - start >= 0.5


@given(st.integers(10, 60), st.integers(0, 2**32))
def test_no_minute_at_the_server_is_over_the_limit_however_requests_are_delayed(limit, seed):
    generator, pace, now, ends, arrivals = random.Random(seed), Pace(limit * 10), 0.0, [], []
    while now < 200:
        ends.sort()
        while ends and ends[0][0] <= now:
            pace.end(10, ends.pop(0)[1], now)
        if wait := pace.wait(10, now):
            now = min([now + wait + 1e-9, *(end for end, _ in ends)])
            continue
        pace.start(10, 5, now)
        delay, used = generator.choice([0.01, 2, 20]), generator.randint(1, 10)
        arrivals += [now + delay * generator.random()] * used
        ends.append((now + delay, used))
    assert limit * 5 < busiest(sorted(arrivals), 60) <= limit * 10


class HastyLoop(asyncio.SelectorEventLoop):
    """Its clock jumps over each wait, and wakes 3 ms late."""

    now = 0.0

    def __init__(self):
        super().__init__()
        self._selector.select = self.jump

    def time(self):
        return self.now

    def jump(self, seconds):
        self.now += seconds and seconds + 0.003
        return []


def test_the_gate_fills_a_limit_of_6000_a_minute_evenly(monkeypatch):
    loop, starts = HastyLoop(), []
    monkeypatch.setattr("embodied_core.labeling.llm.gate.time", SimpleNamespace(monotonic=loop.time))
    request = Request.about(MENTIONS[0], PLAIN, Server(model="fake", base_url="http://127.0.0.1/v1"))

    async def send_all():
        gate = Gate(Limits(requests_per_minute=6000, max_requests=8000))
        while ticket := await gate.enter(request):
            starts.append(loop.time())
            loop.call_later(0.2, gate.leave, ticket, Reply("No"))

    with closing(loop):
        loop.run_until_complete(send_all())
    assert len(starts) == 8000 and len(starts) / starts[-1] > 99
    assert busiest(starts, 60) <= 6000 and busiest(starts, 1) <= 105


def label_with(send, cache, count, **options):
    server = Server(model="fake", base_url="http://127.0.0.1/v1")
    labeller = Labeller(send, server, PLAIN, Limits(), Cache(cache), **options)
    return asyncio.run(labeller.label([enumerate(MENTIONS[:count])]))


@pytest.mark.parametrize(("embodied", "neutral", "needed"), [(10, 5, 46), (1, 40, 50), (0, 0, 0)])
def test_no_more_is_asked_than_the_quotas_need_however_replies_are_timed(tmp_path, embodied, neutral, needed):
    generator = random.Random(0)

    async def send(body):
        await asyncio.sleep(generator.random() / 200)
        return Reply("Yes" if "heart raced" in body["messages"][-1]["content"] else "No")

    result = label_with(send, tmp_path, 200, quotas=Quotas(embodied=embodied, neutral=neutral))
    assert (outcomes(result), result.usage.requests, result.stopped_by) == (
        RIGHT[:needed],
        needed,
        "quotas_met",
    )


def test_it_works_inside_a_running_loop_as_in_a_notebook(ask):
    async def cell():
        return ask(3)

    assert outcomes(asyncio.run(cell())) == RIGHT[:3]


def test_a_login_in_the_url_is_used_and_never_shown(server, ask, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url.replace("//", "//ana:hunter22@") + "?token=t0ps3cret")
    server.respond = lambda call: says(f"Yes. {call.path} {call.authorization} hunter22")
    assert ask(1).answers[0].raw_reply == "Yes. /v1/chat/completions?[hidden] Basic [hidden] [hidden]"
    assert server.calls[0].authorization == "Basic " + base64.b64encode(b"ana:hunter22").decode()
    assert Server(model="fake").base_url == server.url


def test_a_model_that_reasons_gets_room_and_no_temperature(server, ask):
    ask(1), ask(1, reasoning_effort="low")
    assert [{**call.body, "messages": None} for call in server.calls] == [
        {"model": "fake", "messages": None, "max_completion_tokens": 16, "temperature": 0},
        {"model": "fake", "messages": None, "max_completion_tokens": 2048, "reasoning_effort": "low"},
    ]
    assert server.calls[0].authorization == f"Bearer {KEY}"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_cost": 1}, "needs prices"),
        ({"input_price": 1}, "Give both"),
        ({"requests_per_minute": 0}, "above 0"),
        ({"max_cost": float("nan"), "input_price": 1, "output_price": 1}, "0 or more"),
        ({"tokens_per_minute": 50}, "Raise --tokens-per-minute"),
        ({"base_url": "127.0.0.1:8000"}, "not a web address"),
        ({"base_url": f"http://ana:{KEY}@127.0.0.1/v1"}, "holds a login"),
        ({"key_env": KEY}, "not the key"),
        ({"model": " "}, "name is empty"),
    ],
)
def test_bad_settings_are_explained_before_any_request(server, ask, options, message):
    with pytest.raises(EmbodiedError, match=message) as caught:
        ask(1, **options)
    assert KEY not in str(caught.value) and not server.calls


def test_a_paid_service_needs_a_key_and_a_local_server_none(server, ask, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    assert outcomes(ask(1)) == ["embodied"]
    monkeypatch.setattr("embodied_core.labeling.llm.client.OPENAI_URL", server.url)
    with pytest.raises(EmbodiedError, match="OPENAI_API_KEY is not set"):
        Client(Server(model="fake"))
