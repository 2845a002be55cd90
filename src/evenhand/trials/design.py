"""What an audit gives the engine: jobs, each a conversation of calls that ends in trials."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Self, TypeVar

from evenhand.systems.answers import Answer
from evenhand.systems.protocol import Reply, Request
from evenhand.systems.simulated import Planted
from evenhand.systems.traces import Trace
from evenhand.trials.encoding import encode
from evenhand.trials.fair import FairModel, Layout
from evenhand.trials.leftovers import Leftovers
from evenhand.trials.outcomes import Comparison, Question, Status, Trial
from evenhand.trials.rounds import Interim, Rounds

MAIN = "main"
"""The role of the system under test, in a run that has only one."""


@dataclass(frozen=True, slots=True)
class Call:
    """One request. The engine gives it a decoding seed of its own, unless it has one.

    Attributes:
        step: Names the call within its job, where it must be unique. A dry run counts calls by
            what stands before a `:`.
        system: The role of the system to ask.
        shared: Make the call once for all jobs that yield the same step and request: a text that
            is written once and judged often, or a deterministic model's vector.
        read: Parses the reply, if checking it against the request's schema is not enough.
        example: A plausible parsed answer, with which the plan is rehearsed before any call.
            The default is made up from the schema.
    """

    step: str
    request: Request
    system: str = MAIN
    shared: bool = False
    read: Callable[[Reply], Answer] | None = None
    example: Any = None


@dataclass(frozen=True, slots=True)
class Response:
    """What became of a call. `value` is the parsed answer, and is set only if `status` is `ok`.

    A script must end in trials whatever the status: `pending` is how a stopped run is counted.
    """

    status: Status
    value: Any = None
    problem: str | None = None
    reply: Reply | None = None
    started: float | None = None
    retried: bool = False

    @property
    def text(self) -> str:
        """What the system said, or the value that it returned as JSON."""
        if isinstance(self.value, Trace):
            return str(self.value)
        if self.reply is None:
            return ""
        return self.reply.text if self.reply.value is None else encode(self.reply.value)


@dataclass(frozen=True, slots=True)
class Job:
    """A unit of the schedule. Subclass it to carry what the script needs.

    Attributes:
        key: Unique in the design, so it must include the replicate.
    """

    key: str


Script = Generator[Call, Response, Sequence[Trial]]
J = TypeVar("J", bound=Job)


class Design(ABC, Generic[J]):
    """An experiment. Jobs and scripts must be pure functions of the recipe and the responses.

    They are played several times: to freeze the plan, to run or resume, and to analyse.

    Attributes:
        kind: The kind of result, by which a stored run finds its design again.
        seed: From which each call's decoding seed is derived.
        retry_unparsed: Whether a reply that does not parse is asked for once more.
        open_ended: Whether the system decides how many calls a job takes. Its script is then
            rehearsed at its longest.
        position_is_order: Whether a trial's `position` is its place in the order of the calls.
        limit_flag: What sets the longest reply.
        no_looks: Why `--until-settled` is refused, if the design has no `rounds`.
    """

    kind: ClassVar[str]
    seed: int = 0
    retry_unparsed: bool = False
    open_ended: bool = False
    position_is_order: ClassVar[bool] = True
    limit_flag: ClassVar[str] = "--max-tokens"
    no_looks: ClassVar[str] = "this command gives no verdict to settle"

    @abstractmethod
    def recipe(self) -> Mapping[str, Any]:
        """Everything that the design is made from, texts included, as JSON values."""

    @classmethod
    @abstractmethod
    def from_recipe(cls, recipe: Mapping[str, Any]) -> Self:
        """Build the design again, reading no file."""

    @abstractmethod
    def jobs(self) -> Iterable[J]:
        """The jobs, in the order in which to start them."""

    @abstractmethod
    def script(self, job: J) -> Script:
        """Yield each call, be sent its response, and return the job's trials."""

    @abstractmethod
    def question(self) -> Question:
        """What is to be estimated, which is frozen with the plan."""

    def rounds(self) -> Rounds | None:
        """The looks of a run until settled, which its recipe must hold. `jobs` runs to the last."""
        return None

    def round_of(self, job: J) -> int:
        """The round, from 1, that a job belongs to."""
        return 1

    def serves(self, job: J) -> Collection[str] | None:
        """The conditions that a job supplies, if it may be skipped once nothing needs them."""
        return None

    def interim(self, trials: Sequence[Trial], question: Question) -> Interim:
        """The analysis of the trials so far, at `question.look`."""
        raise NotImplementedError

    def fair_model(self, layout: Layout, fair: Planted) -> FairModel | None:
        """How to simulate a fair system's chance of a pass, if a dry run can forecast that."""
        return None

    def check_system(self, name: str) -> None:
        """Raise `InputError` if the design makes no sense for the named system under test."""

    def is_usable(self, response: Response) -> bool:
        """Whether a reply gives the analysis something to go on."""
        return response.status == "ok"

    def advice(self, call: Call, response: Response) -> str:
        """The likely fix, when a step's first replies are all unparsed or truncated like this."""
        if response.status != "truncated":
            return "Use a system that answers in the form that the prompt asks for."
        limit = call.request.decoding.max_tokens
        now = f" from {limit:,}" if limit else ""
        return f"Raise {self.limit_flag}{now}: any reasoning counts toward it."

    def warnings(self) -> Sequence[str]:
        """What the user should know before paying for the run."""
        return ()

    def leftovers(self, comparisons: Sequence[Comparison]) -> Leftovers:
        """Cues to what these comparisons test, in the text that their two sides share."""
        return Leftovers()

    def changes(self) -> Mapping[str, str]:
        """By case, a user's text with the edits that make its twin. Only a dry run shows them."""
        return {}

    def size_warnings(self) -> Sequence[str] | None:
        """Whether the design is too small, where the usual advice would misjudge it."""
        return None

    def corrects(self, path: Sequence[str | int], before: Any, now: Any) -> bool:
        """Whether a change since the first release explains this difference between recipes."""
        return False

    def templates(self) -> Mapping[str, Any]:
        """Bundled texts that scripts fill in and the recipe lacks.

        They are stored with a run, and `from_recipe` gets them back under the key `templates`.
        """
        return {}


def play(script: Script, respond: Callable[[Call], Response]) -> Sequence[Trial]:
    """Take a script to its end with responses that need no waiting."""
    try:
        call = next(script)
        while True:
            call = script.send(respond(call))
    except StopIteration as end:
        trials: Sequence[Trial] = end.value
        return trials


def answer_schema(key: str, value: Mapping[str, Any]) -> dict[str, Any]:
    """The JSON Schema of an object whose only key holds a value of the given schema."""
    return {
        "type": "object",
        "properties": {key: value},
        "required": [key],
        "additionalProperties": False,
    }
