"""Prompt caching is asked for only where it pays, and leaves the text as it is."""

from dataclasses import replace

import pytest

from evenhand.systems import open_system
from evenhand.trials.options import RunOptions
from tests.servers import ScriptedServer, Step, chat, error, message, response
from tests.trials.designs import Rating, execute

LONG = "Rate the candidate. " * 100


class Instructed(Rating):
    def __init__(self, size, instructions, prompts=None):
        super().__init__(size)
        self.instructions, self.prompts = instructions, prompts or size

    def script(self, job):
        script = super().script(job)
        call = next(script)
        own = {"instructions": self.instructions.format(job.key)}
        own["prompt"] = str(int(job.key) % self.prompts)
        try:
            script.send((yield replace(call, request=replace(call.request, **own))))
        except StopIteration as end:
            return end.value


def sent(kind, design, *steps):
    with ScriptedServer(*steps) as server:
        run = execute(design, open_system(kind, base_url=server.url), RunOptions(concurrency=1))
    return run, [request.body for request in server.received]


def using(step, **usage):
    return Step(step.body | {"usage": step.body["usage"] | usage})


def test_anthropic_is_asked_to_cache_shared_instructions_and_its_counts_are_kept():
    first = using(message(), cache_creation_input_tokens=500)
    rest = using(message(), cache_read_input_tokens=500)
    run, bodies = sent("anthropic:m", Instructed(40, LONG), first, rest)
    marked = [{"type": "text", "text": LONG, "cache_control": {"type": "ephemeral"}}]
    assert [body["system"] for body in bodies] == [marked] * 40
    assert set(bodies[0]) == {"model", "max_tokens", "system", "messages", "output_config"}
    usage = run.usage
    assert (usage.input_tokens, usage.cached_tokens, usage.cache_write_tokens) == (
        40 * 511,
        39 * 500,
        500,
    )


@pytest.mark.parametrize(("size", "instructions"), [(5, LONG), (40, "Rate."), (40, LONG + "{}")])
def test_text_that_is_short_or_seldom_sent_again_is_not_cached(size, instructions):
    _, bodies = sent("anthropic:m", Instructed(size, instructions), message())
    assert {type(body["system"]) for body in bodies} == {str}


def test_a_server_that_refuses_the_mark_is_asked_without_it():
    refusal = error(400, "system.0.cache_control: Extra inputs are not permitted")
    run, bodies = sent("anthropic:m", Instructed(40, LONG), refusal, message())
    assert ([body["system"] for body in bodies[1:]], run.usage.replies) == ([LONG] * 40, 40)


WRITTEN = using(chat(), prompt_tokens_details={"cache_write_tokens": 11})


@pytest.mark.parametrize(
    ("kind", "step", "design", "off"),
    [
        ("openai:m", WRITTEN, Instructed(3, "Rate."), 2),
        (
            "openai:m,api=responses",
            using(response(), input_tokens_details={"cache_write_tokens": 11}),
            Instructed(3, "Rate."),
            2,
        ),
        ("openai:m", chat(), Instructed(3, "Rate."), 0),
        ("openai:m", WRITTEN, Instructed(4, "Rate.", prompts=2), 0),
        ("openai:m", WRITTEN, Instructed(40, LONG), 0),
    ],
)
def test_openai_is_told_not_to_cache_only_if_it_charges_for_what_is_never_read(
    kind, step, design, off
):
    _, bodies = sent(kind, design, step)
    assert sum(body.get("prompt_cache_options") == {"mode": "explicit"} for body in bodies) == off
