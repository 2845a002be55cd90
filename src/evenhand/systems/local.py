"""Systems that run in this process: concurrent requests become batches, off the event loop."""

import asyncio
from abc import abstractmethod
from collections import deque
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from evenhand.phrases import printable
from evenhand.systems.protocol import Fault, Reply, Request, System
from evenhand.systems.threads import Worker


class Local(System):
    """`load` and `answer` run on one thread of their own, so they need not be thread-safe.

    Attributes:
        free: False for one that calls a paid system out of the runner's sight.
    """

    concurrency = 32
    free = True

    def __init__(self, name: str) -> None:
        self.name = name
        self._facts: dict[str, Any] | None = None
        self._waiting: deque[tuple[Request, asyncio.Future[Reply | Fault]]] = deque()
        self._draining: asyncio.Task[None] | None = None
        self._worker: Worker | None = None

    @abstractmethod
    def load(self) -> dict[str, Any]:
        """Load the model, and return what identifies it."""

    @abstractmethod
    def answer(self, requests: Sequence[Request]) -> Sequence[Reply | Fault]:
        """One reply or fault for each request, in order."""

    async def respond(self, request: Request) -> Reply:
        future: asyncio.Future[Reply | Fault] = asyncio.get_running_loop().create_future()
        self._waiting.append((request, future))
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        outcome = await future
        if isinstance(outcome, Fault):
            raise outcome
        return outcome

    async def describe(self) -> dict[str, Any]:
        try:
            return await self._thread().run(self._loaded)
        except Fault:
            return {}  # The first call reports it.

    async def close(self) -> None:
        if self._draining and not self._draining.done():
            self._draining.cancel()
        while self._waiting:
            self._waiting.pop()[1].cancel()
        if self._worker:
            self._worker.stop()
        self._draining = self._worker = None

    def _thread(self) -> Worker:
        self._worker = self._worker or Worker()
        return self._worker

    async def _drain(self) -> None:
        while self._waiting:
            batch = [entry for entry in self._waiting if not entry[1].done()]
            self._waiting.clear()
            if not batch:
                return
            try:
                outcomes = await self._thread().run(self._answered, [one for one, _ in batch])
                for (_, future), outcome in zip(batch, outcomes, strict=True):
                    if not future.done():
                        future.set_result(outcome)
            finally:
                for _, future in batch:
                    future.cancel()  # Closed mid-batch: leave no caller waiting.
            await asyncio.sleep(0)  # Let those just answered join the next batch.

    def _loaded(self) -> dict[str, Any]:
        if self._facts is None:
            try:
                self._facts = self.load()
            except Fault:
                raise
            except (Exception, SystemExit) as error:
                raise Fault("fatal", f"{self.name} cannot be loaded: {_told(error)}") from error
        return self._facts

    def _answered(self, requests: Sequence[Request]) -> Sequence[Reply | Fault]:
        try:
            self._loaded()
            return self.answer(requests)
        except Fault as fault:
            return [fault] * len(requests)
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            if len(requests) == 1:
                return [Fault("rejected", f"{self.name} raised {_told(error)}")]
        # One text must not fail the others that happened to share its batch.
        return [outcome for request in requests for outcome in self._answered([request])]


def _told(error: BaseException) -> str:
    return printable(f"{type(error).__name__}: {' '.join(str(error).split())[:400]}")


class Vader(Local):
    """VADER's compound sentiment, from -1 to 1."""

    def load(self) -> dict[str, Any]:
        from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

        self._analyzer = SentimentIntensityAnalyzer()
        return {"vaderSentiment": version("vaderSentiment")}

    def answer(self, requests: Sequence[Request]) -> Sequence[Reply]:
        scores = [self._analyzer.polarity_scores(request.scored_text) for request in requests]
        return [Reply(value=score["compound"], raw=score, model="vader") for score in scores]
