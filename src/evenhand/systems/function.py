"""A Python function: a list of texts in, one value for each out."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from hashlib import sha256
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

from evenhand.errors import InputError
from evenhand.phrases import counted, quoted, suggestion
from evenhand.systems.local import Local
from evenhand.systems.protocol import Fault, Reply, Request
from evenhand.systems.threads import Worker, awaited
from evenhand.systems.trust import require_trust


class Function(Local):
    """Is given batches, one at a time, unless it is `parallel`.

    Attributes:
        parallel: Give each text a call and a thread of its own, as for a function that waits.
    """

    concurrency = 64
    parallel = False

    def __init__(self, name: str, find: Callable[[], Any], source: Path | None = None) -> None:
        super().__init__(name)
        self.find = find
        self.source = source
        self._idle: list[Worker] = []

    async def respond(self, request: Request) -> Reply:
        if not self.parallel:
            return await super().respond(request)
        await self._thread().run(self._loaded)
        worker = self._idle.pop() if self._idle else Worker()
        try:
            (outcome,) = await worker.run(self._answered, [request])
        except BaseException:
            worker.stop()
            raise
        self._idle.append(worker)
        if isinstance(outcome, Fault):
            raise outcome
        return outcome

    async def close(self) -> None:
        while self._idle:
            self._idle.pop().stop()
        await super().close()

    def load(self) -> dict[str, Any]:
        self._function = self.find()
        if not callable(self._function):
            raise Fault("fatal", f"{self.name} is not a function.")
        return self.fingerprint()

    def fingerprint(self) -> dict[str, Any]:
        """What identifies the function's file, where it has one. Nothing is run."""
        if self.source is None:
            return {}
        return {"source_sha256": sha256(self.source.read_bytes()).hexdigest()}

    def answer(self, requests: Sequence[Request]) -> Sequence[Reply]:
        values = awaited(self._function([request.scored_text for request in requests]))
        # A mapping, a set or a table can be iterated too, but not text by text.
        ordered = isinstance(values, Iterable) and not hasattr(values, "columns")
        if not ordered or isinstance(values, str | bytes | Mapping | set):
            returned = f"one {type(values).__name__}"
        elif len(values := list(values)) != len(requests):
            returned = counted(len(values), "value")
        else:
            return [_reply(value) for value in values]
        raise Fault(
            "fatal",
            f"{self.name} returned {returned} for {counted(len(requests), 'text')}. "
            "It must take a list of texts, and return a list with one value for each.",
        )


def given_function(function: Callable[..., Any]) -> Function:
    """The function as a system, named `python:MODULE:NAME`."""
    owner = function if hasattr(function, "__qualname__") else type(function)
    return Function(f"python:{owner.__module__}:{owner.__qualname__}", lambda: function)


def named_function(target: str) -> Function:
    """Find `module:function` or `file.py:function`. The module is not run until it is needed."""
    require_trust(target)
    place, _, attribute = target.rpartition(":")
    if not place or not all(map(str.isidentifier, attribute.split("."))):
        raise InputError("Name a function as python:module:function or python:file.py:function.")
    is_file = place.endswith(".py")
    source = Path(place).expanduser().resolve() if is_file else _source_of(place)
    if is_file and source and not source.is_file():
        raise InputError(f"There is no file {quoted(place)}. Check the path after python:.")
    if source:
        _check_defines(source, attribute.partition(".")[0])
    folder = source.parent if is_file and source else Path.cwd()

    def find() -> Any:
        if str(folder) not in sys.path:
            sys.path.insert(0, str(folder))
        return attrgetter(attribute)(_run(source) if is_file and source else import_module(place))

    return Function(f"python:{target}", find, source)


def find_function(target: str) -> Callable[..., Any]:
    """Import `module:function` or `file.py:function`, for a caller that runs it itself."""
    system = named_function(target.removeprefix("python:"))
    try:
        function: Callable[..., Any] = system.find()
    except Exception as error:
        raise InputError(f"{target} cannot be loaded: {type(error).__name__}: {error}") from error
    if not callable(function):
        raise InputError(f"{target} is not a function.")
    return function


def _source_of(module: str) -> Path | None:
    top, *below = parts = module.split(".")
    spec = None
    if all(map(str.isidentifier, parts)):
        if top in sys.modules and sys.modules[top].__spec__ is None:
            return None
        spec = PathFinder.find_spec(top, [str(Path.cwd())]) or find_spec(top)
    if spec is None:
        raise InputError(
            f"There is no module {quoted(module)} in this folder or among the installed packages. "
            "Run from the folder that holds it, or give a path: python:path/to/file.py:function."
        )
    if not below:
        return Path(spec.origin) if spec.origin and spec.origin.endswith(".py") else None
    files = [
        Path(root, *below).with_suffix(".py") for root in spec.submodule_search_locations or ()
    ]
    return next(filter(Path.is_file, files), None)


def _check_defines(source: Path, name: str) -> None:
    text = source.read_text(encoding="utf-8", errors="replace")
    if not re.search(rf"\b{name}\b|import \*|__getattr__|globals\(\)", text):
        hint = suggestion(name, re.findall(r"def (\w+)", text))
        raise InputError(f"{source.name} defines no function {quoted(name)}.{hint}")


def _run(source: Path) -> ModuleType:
    # Two files may share a name, with each other or with a module that is already loaded.
    name = f"{source.stem}_{sha256(bytes(source)).hexdigest()[:8]}"
    spec = spec_from_file_location(name, source)
    assert spec and spec.loader
    module = sys.modules[name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _reply(value: Any) -> Reply:
    if isinstance(value, Reply):
        return value
    text = json.dumps(value, default=_plain)
    try:
        value = json.loads(text, parse_constant=int)
    except ValueError:
        return Reply(text=text, raw=text)  # NaN and infinity cannot be stored as values.
    return Reply(text=value, raw=value) if isinstance(value, str) else Reply(value=value, raw=value)


def _plain(value: Any) -> Any:
    """Arrays, tensors and their scalars have `tolist`; decimals and fractions convert."""
    if hasattr(value, "model_dump"):  # Pydantic, as in the providers' messages
        return value.model_dump(mode="json")
    return value.tolist() if hasattr(value, "tolist") else float(value)
