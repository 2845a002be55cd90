"""Noticing that none of a run's first replies can be read, before the rest are paid for."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from statistics import mode
from typing import Any

from evenhand.phrases import printable
from evenhand.trials.design import Call, Design, Response
from evenhand.trials.encoding import encode

ENOUGH = 20
_LONGEST_SHOWN = 600


class FirstReplies:
    """Watches each step of each system until one of its replies has an answer.

    A refusal is an outcome, and counts neither way. Replies of earlier invocations count against
    a step only when `rereading`, so the same command can get past a few awkward cases. A run
    of few `calls` is left to finish, as stopping would save little.
    """

    def __init__(self, design: Design[Any], calls: int, *, rereading: bool) -> None:
        self._design, self._rereading = design, rereading
        self._readable: set[tuple[str, str]] = set()
        self._unread: dict[tuple[str, str], dict[str, tuple[Call, Response]]] = defaultdict(dict)
        self._neither: dict[tuple[str, str], set[str]] = defaultdict(set)
        self._worth_stopping = calls > 2 * ENOUGH
        self.stopped = False

    @property
    def failed(self) -> bool:
        """Whether it stopped the run, or saw replies and not one answer."""
        return self.stopped or bool(self._unread and not self._readable)

    def add(self, key: str, call: Call, response: Response, *, new: bool) -> str | None:
        """Why the run should stop, if it should. The reason quotes no reply."""
        step = _step(call)
        if self.stopped or step in self._readable:
            return None
        if self._design.is_usable(response):
            self._readable.add(step)
            self._unread.pop(step, None)
        elif response.status in {"unparsed", "truncated"} and (new or self._rereading):
            self._unread[step][key] = call, response
            self.stopped = self._worth_stopping and len(self._unread[step]) == ENOUGH
        elif response.status in {"refused", "failed"}:
            self._neither[step].add(key)
        return f"None of the first {ENOUGH} replies could be read." if self.stopped else None

    def safe(self, calls: Sequence[Call]) -> Iterator[int]:
        """The places of the calls to send at once: of a step with no answer yet, only the first.

        Refusals and failures let more go, or a step that has only those would take many rounds.
        """
        taken: Counter[tuple[str, str]] = Counter()
        for at, step in enumerate(map(_step, calls)):
            taken[step] += 1
            known = step in self._readable or not self._worth_stopping
            if known or taken[step] <= max(ENOUGH, len(self._neither[step])):
                yield at

    def evidence(self) -> str:
        """One such reply and the likely fix, for the terminal alone, once it has `failed`."""
        unread = max(self._unread.values(), key=len).values()
        usual = mode(response.status for _, response in unread)
        call, response = next(pair for pair in unread if pair[1].status == usual)
        reply = response.reply
        # A system that set a reply's text aside says why in its warnings.
        why = reply.warnings if reply and usual == "unparsed" and not response.text else ()
        text = printable(encode(reply.raw) if reply and why else response.text)
        if len(text) > _LONGEST_SHOWN:
            text = f"{text[: _LONGEST_SHOWN // 2]} […] {text[-_LONGEST_SHOWN // 2 :]}"
        shown = f" It was: «{text}»" if text else ""
        advice = " ".join(why) or self._design.advice(call, response)
        return f"In one, {response.problem}.{shown} {advice}"


def _step(call: Call) -> tuple[str, str]:
    return call.system, call.step.partition(":")[0]
