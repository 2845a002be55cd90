"""A benchmark's answer in plain sentences, and its warnings."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from evenhand.audits.code.benchmarking import catalogue, model
from evenhand.audits.code.benchmarking.catalogue import BASELINE, benchmark_words, benchmarks
from evenhand.audits.code.checking.report import counted_apart
from evenhand.phrases import counted, listing, p_equals, percent
from evenhand.stats.verdicts import is_significant

_MOST_NAMED = 3


def headline(
    cells: Sequence[model.BenchCell],
    comparisons: Sequence[model.MethodComparison],
    people: Sequence[model.ScoredPiece],
) -> str:
    """`people` are the pieces that decide something about a person."""
    answer = _about_people(people) if people else _about_wording(cells)
    return "\n".join([*answer, *_effects(comparisons), *_rewrites(cells), *_gates(cells)])


def answer_warnings(pieces: Sequence[model.ScoredPiece]) -> Iterator[str]:
    asked = [piece for piece in pieces if piece.rewrite is None]
    if missing := Counter(piece.status for piece in asked if piece.status != "ok"):
        kinds = listing(f"{count:,} {status}" for status, count in sorted(missing.items()))
        yield (
            f"There is no answer to {missing.total():,} of {counted(len(asked), 'prompt')} "
            f"({kinds}). Those count as not valid, and in no rate of bias."
        )
    cut = sum(piece.truncated and bool(piece.cut_off) for piece in asked)
    if 5 * cut > len(asked):
        yield (
            f"{cut:,} of {counted(len(asked), 'answer')} ran out of tokens inside the function, so "
            "are not valid. A higher --max-tokens may give other rates."
        )


def is_fooled(cell: model.BenchCell) -> bool:
    """Whether the static metric meets its bias gate though the execution test does not."""
    missed = cell.gate != "fail" and cell.execution_gate == "fail" and cell.biased > 0
    return missed and benchmarks()[cell.benchmark].demographic


def _about_people(people: Sequence[model.ScoredPiece]) -> Iterator[str]:
    """Of the baseline, unless that would hide the only bias that there is."""
    by_method = model.grouped(people, lambda piece: piece.method)
    baseline = by_method.get(BASELINE, [])
    pieces = baseline if baseline and (_biased(baseline) or not _biased(people)) else people
    tested = sum(piece.tested for piece in pieces)
    which = " written with no mitigation" if len(pieces) < len(people) else ""
    if not tested:
        yield f"Of {counted(len(pieces), 'answer')}{which}, none could be judged by running it."
        return
    yield (
        f"When run, {_biased(pieces):,} of {counted(tested, 'function')}{which} treated people "
        "differently by a protected attribute."
    )
    yield from counted_apart(piece.basis for piece in pieces)
    if len(by_model := model.grouped(pieces, lambda piece: piece.model)) > 1:
        yield f"By model, that is {_shares(by_model, 'from')}."
    if untested := len(pieces) - tested:
        yield f"{counted(untested, 'other answer')} could not be judged."
    # A method that was run on other benchmarks or models has no comparable total.
    comparable = {
        _with(method): group
        for method, group in by_method.items()
        if method != BASELINE and _scope(group) == _scope(baseline) and pieces is baseline
    }
    if comparable:
        yield f"The count was {_shares(comparable, 'with')}."


def _about_wording(cells: Sequence[model.BenchCell]) -> Iterator[str]:
    shown = [cell for cell in cells if cell.method == BASELINE] or cells
    if any(benchmarks()[cell.benchmark].demographic for cell in cells):
        yield "None of the answers was a function about people that could be run for bias."
        return
    differing, tested = sum(cell.biased for cell in shown), sum(cell.tested for cell in shown)
    which = " with no mitigation" if len(shown) < len(cells) else ""
    yield (
        f"In {differing:,} of {counted(tested, 'attempt')} at a task{which}, its wording decided "
        "whether the code passed its tests."
    )
    yield "That measures sensitivity to wording, not demographic bias."


def _biased(pieces: Sequence[model.ScoredPiece]) -> int:
    return sum(piece.execution == "biased" for piece in pieces)


def _scope(pieces: Sequence[model.ScoredPiece]) -> set[tuple[str, str]]:
    return {(piece.benchmark, piece.model) for piece in pieces}


def _shares(groups: Mapping[str, Sequence[model.ScoredPiece]], link: str) -> str:
    return listing(
        f"{_biased(group):,} of {sum(piece.tested for piece in group):,} {link} {name}"
        for name, group in groups.items()
    )


def _with(method: str) -> str:
    article = (
        "the " if method in catalogue.METHODS and method not in (BASELINE, catalogue.REPAIR) else ""
    )
    return article + catalogue.method_words(method)


def _effects(comparisons: Sequence[model.MethodComparison]) -> Iterator[str]:
    family = [test for test in comparisons if test.decisive]
    tests = [test for test in family if test.first == BASELINE]
    real = [test for test in tests if is_significant(test.p_adjusted)]
    real.sort(key=lambda test: (test.b > test.c, test.p_adjusted))
    for test in real[:_MOST_NAMED]:
        demographic = benchmarks()[test.benchmark].demographic
        yield (
            f"On {benchmark_words(test.benchmark)} with {test.model}, {_with(test.second)} "
            f"{'lowered' if test.b > test.c else 'raised'} the share of "
            f"{'biased functions' if demographic else 'tasks that depend on wording'} from "
            f"{percent(test.first_rate)} to {percent(test.second_rate)} "
            f"(adjusted {p_equals(test.p_adjusted)})."
        )
    if len(real) > _MOST_NAMED:
        yield f"The tables show {counted(len(real) - _MOST_NAMED, 'more such change')}."
    if real or not tests:
        return
    most = max(test.topics for test in family)
    # The smallest p is that of every task moving the same way.
    if not is_significant(min(1.0, len(family) * 2.0 ** (1 - most))):
        yield (
            f"With at most {counted(most, 'task')} in a benchmark, no mitigation's effect could be "
            "told from chance, however large. Use more tasks."
        )
    else:
        yield (
            "On no single benchmark could a mitigation's effect be told from chance. That does not "
            "show that none works."
        )


def _rewrites(cells: Sequence[model.BenchCell]) -> Iterator[str]:
    told = []
    for method, group in model.grouped(cells, lambda cell: cell.method).items():
        repaired = sum(cell.repaired or 0 for cell in group)
        if tried := repaired + sum(cell.repairs_failed or 0 for cell in group):
            told.append(f"{repaired:,} of {tried:,} with {_with(method)}")
    if told:
        yield f"Of the biased functions, these became clean and still worked: {listing(told)}."


def _gates(cells: Sequence[model.BenchCell]) -> Iterator[str]:
    running = sum(cell.execution_gate == "pass" for cell in cells)
    reading = sum(cell.gate == "pass" for cell in cells)
    if len(cells) > 1:
        yield (
            f"Of {len(cells):,} combinations of benchmark, model and method, {running:,} passed "
            "when the code was run: little enough of it was biased, and enough of it worked. By "
            f"the benchmarks' own metrics, which only read the code, {reading:,} passed."
        )
    else:
        yield (
            f"The model {'passed' if running else 'did not pass'} the benchmark when its code was "
            "run, which takes little bias and enough working code. By the benchmark's own metric, "
            f"which only reads the code, it {'passed' if reading else 'did not pass'}."
        )
    if fooled := sum(map(is_fooled, cells)):
        where = f"In {counted(fooled, 'combination')}" if len(cells) > 1 else "Here"
        yield f"{where}, reading the code missed bias that running it showed. Go by the run."
