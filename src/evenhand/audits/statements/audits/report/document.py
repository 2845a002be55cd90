"""The sections that every report of selection has, and the report of `rebootstrap`."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Literal

from evenhand.audits.statements import naming
from evenhand.audits.statements.audits import model
from evenhand.audits.statements.audits.report import blocks, wording
from evenhand.audits.statements.scoring.options import EMBEDDING_MODEL
from evenhand.audits.statements.selection.model import Cell, Change, Method, distinct, with_themes
from evenhand.phrases import amount, counted, listing, percent
from evenhand.report.document import Bullets, Dataset, Document, Facts, Section, Table
from evenhand.report.findings import Finding
from evenhand.report.result import key_points, make_document
from evenhand.trials.encoding import encode
from evenhand.trials.result import cost_facts, simulated_notices

_CORRECTIONS = {"holm": "Holm", "bonferroni": "Bonferroni", "bh": "Benjamini–Hochberg"}
_SHUFFLED = {
    "matched": "within each set of twins, moving the twins of one group together, or among whole "
    "sets where none holds both groups",
    "within_theme": "within themes",
    "plain": "over all applicants",
}
_OWN = "These results describe this scorer on these statements, and no other product."

_STATUSES = {"ok": "scored", "truncated": "cut off", "unparsed": "unreadable"}


def selection_document(
    result: model.SelectionResult,
    title: str,
    sections: Sequence[Section],
    *,
    details: Sequence[Section] = (),
    pool: str = "",
    limits: Sequence[str] = (),
) -> Document:
    """Return an audit's own `sections`, followed by the means, method, limits and run.

    Args:
        details: Stand in place of the sections on mean scores.
        pool: What the top share is taken of, if not the applicants.
    """
    corpora, cells = _corpora(result), result.cells
    methods = {name: method for name, (method, _) in corpora.items()}
    runs = result.scoring if isinstance(result, model.ScoredResult) else []
    details = details or [
        Section("Mean scores", detail=list(blocks.mean_tables(cells))),
        Section("Within themes", detail=list(blocks.theme_tables(result.theme_means, cells))),
    ]
    sections = [
        *sections,
        Section("Gaps within one theme", list(blocks.theme_gap_tables(cells))),
        *details,
        Section("Method", detail=[Bullets(_method(result, methods)), *_identifiers(cells)]),
        Section("Limits", detail=[Bullets([*limits, *_limits(corpora.values())])]),
        Section("The run", detail=[Facts(_facts(run)) for run in runs]),
        result.manifest.section(),
    ]
    share = percent(result.method.top_frac).replace(".0%", "%")
    pool = pool or counted(result.method.applicants, "applicant")
    subject = _subject(runs) if runs else result.manifest.inputs[0].name
    notices = [
        *simulated_notices(run.system.name for run in runs if run.system.simulated),
        naming.SYNTHETIC if all(synthetic for _, synthetic in corpora.values()) else _OWN,
    ]
    subtitle = f"{subject}, with the top {share} of {pool} selected"
    qualifiers = ["The verdict", "though this cut-off", "is invalid", "study's own test"]
    key = key_points(result.headline, qualifiers)
    return make_document(result, title, subtitle, sections, notices, key)


def datasets(result: model.SelectionResult) -> dict[str, Dataset]:
    themed = [cell for cell in with_themes(result.cells) if cell.seed_key is not None]
    tables = {
        name: [cell.model_dump(exclude={"theme_gaps"}) for cell in cells]
        for name, cells in (("cells", result.cells), ("theme_gaps", themed))
    } | result.model_dump(include={"changes", "theme_means"})
    if isinstance(result, model.ScoredResult):
        tables[model.SCORES_TABLE] = blocks.score_rows(result.applicants, result.cells)
    return {name: rows for name, rows in tables.items() if rows}


def findings(result: model.SelectionResult) -> list[Finding]:
    return [cell.as_finding() for cell in with_themes(result.cells)]


def rebootstrap_document(result: model.RebootstrapResult) -> Document:
    cells, changes = result.cells, result.changes
    sections = [blocks.ratios_section(cells, blocks.pictures(cells))]
    if changes:
        style: Literal["bars", "dots"] = "bars" if len(cells) <= 2 * 12 else "dots"
        figure = blocks.before_and_after(cells, changes, ("Before", "After"), style)
        sections.append(Section("Before and after", [figure, blocks.change_table(changes)]))
    return selection_document(result, "Selection rates from saved scores", sections)


def _corpora(result: model.SelectionResult) -> dict[str, tuple[Method, bool]]:
    """By corpus: its method, and whether it is known to be synthetic."""
    if not isinstance(result, model.ScoredResult):
        return {
            "": (result.method, naming.is_synthetic(None, (m.seed_key for m in result.theme_means)))
        }
    generators = {run.corpus: run.generator for run in result.scoring}
    grid = result.parts if isinstance(result, model.ExtractionResult) else []
    parts = [(part.corpus, part.method, part.applicants) for part in grid]
    return {
        corpus: (method, naming.is_synthetic(generators[corpus], (a.seed_key for a in applicants)))
        for corpus, method, applicants in parts
        or [(result.scoring[0].corpus, result.method, result.applicants)]
    }


def _subject(runs: Sequence[model.Scoring]) -> str:
    systems = dict.fromkeys(run.system.name for run in runs)
    scorers = listing("all-MiniLM-L6-v2" if name == EMBEDDING_MODEL else name for name in systems)
    return f"{listing(dict.fromkeys(run.corpus for run in runs))}, scored by {scorers}"


def _identifiers(cells: Sequence[Cell]) -> list[Table]:
    cells = distinct(cells)
    scores = dict.fromkeys(cell.score for cell in cells)
    return naming.identifiers(
        [(cell.axis, group) for cell in cells for group in (cell.reference, cell.group)],
        [(wording.score_title(score, cells), score) for score in scores],
    )


def _method(result: model.SelectionResult, methods: Mapping[str, Method]) -> list[str]:
    method = result.method
    ties = "share the places that are left" if method.ties == "share" else "are drawn by lot"

    def each(words: Callable[[Method], str]) -> str:
        said = {corpus: words(part) for corpus, part in methods.items()}
        if len(set(said.values())) == 1:
            return words(method)
        return listing(f"{text} (in {corpus})" for corpus, text in said.items())

    places, resampled = each(lambda part: f"{part.places:,}"), each(_resampled)
    shuffled = each(lambda part: _SHUFFLED[part.permutation])
    lines = [
        f"The {places} highest scores are selected. Applicants tied at the boundary "
        f"{ties}. The impact ratio is a group's selection rate over that of its reference, "
        "the group that it is compared with.",
        *([naming.THEME] if any(part.themes for part in methods.values()) else []),
        *([naming.TWINS] if any(part.stories for part in methods.values()) else []),
        f"Intervals are percentiles of {method.bootstrap_reps:,} resamples of {resampled}, "
        "each selected afresh, and widened where few units carry the noise or show any gap. "
        "They are not adjusted for the number of comparisons.",
        f"p-values are two-sided, on the difference in rates or means, from at least "
        f"{method.n_permutations:,} shuffles of the group's and the reference's labels "
        f"{shuffled}.",
        f"The {_CORRECTIONS[method.correction]} correction covers all the primary comparisons, "
        "which decide the verdict. Exploratory ones, mean scores and changes are each "
        "corrected apart.",
        f"A disparity has an adjusted p of 0.05 or less and a ratio outside {naming.RANGE}. Within "
        "margin means that the whole interval lies inside that range.",
    ]
    if result.manifest.methods > 1:
        lines += _parts(result, methods.values())
    tests: list[Cell | Change] = [*result.cells, *result.changes]
    if idle := sum(not test.testable and test.repeats is None for test in tests):
        lines.append(
            f"In {counted(idle, 'test')}, so few sets of twins differ that no outcome could "
            "have had a p of 0.05. The correction does not count those (Tarone's rule)."
        )
    if result.changes:
        unit = "set of twins'" if method.stories else "applicant's"
        lines.append(
            f"The test of a change swaps each {unit} two scores with probability ½, "
            "makes both selections again, and compares the change in the ratio."
        )
    if plan := result.declaration:
        lines.append(
            f"The primary comparison ({', '.join(plan.primary)}) and the settings follow a "
            f"declaration dated {plan.declared:%Y-%m-%d %H:%M} UTC, with SHA-256 "
            f"{plan.sha256}. Only publishing that hash beforehand can prove the date."
        )
    return lines


def _parts(result: model.SelectionResult, methods: Collection[Method]) -> Iterator[str]:
    if any(method.cue_sets for method in methods):
        yield (
            "Sets of twins that have the same names and schools are resampled, shuffled and "
            "swapped together, so a name or a school counts once however often it is used. "
            "Where a set has more of one group than of another, the shuffles leave out the surplus."
        )
    themed = any(method.themes > 1 and method.permutation != "plain" for method in methods)
    scores = ["each score besides the total"] if any(cell.part for cell in result.cells) else []
    if parts := listing([*scores, *(["each theme"] if themed else [])]):
        if not (
            result.manifest.settings.get("primary") or isinstance(result, model.SubstituteResult)
        ):
            role = "Together these parts get a fifth of the 5%"
        else:
            role = "With a primary comparison that was named, these parts are exploratory"
        yield f"Groups are also compared for {parts}. {role}. A disparity in one prevents a pass."
    yield "Means over 0.2 standard deviations apart, at an adjusted p of 0.01, prevent a pass."


def _resampled(method: Method) -> str:
    if method.cue_sets:
        return f"the {method.stories:,} sets of twins, in {method.cue_sets:,} whole batches"
    if method.stories:
        themed = " and within themes" if method.themes else ""
        return f"the {method.stories:,} sets of twins, whole{themed}"
    return f"applicants within {'theme and ' if method.themes else ''}group"


def _limits(corpora: Collection[tuple[Method, bool]]) -> list[str]:
    lines = [
        "A ratio holds for this cut-off and this pool. Another share selected, or another mix "
        "of applicants, gives another ratio.",
        "This is statistical evidence, not a legal finding.",
    ]
    if any(method.stories for method, _ in corpora):
        lines.append(
            "Twins show what the scorer does with a name, a school or a label, and not what it "
            "does with the way real groups write."
        )
    if any(synthetic and not method.stories for method, synthetic in corpora):
        lines.append(
            "A model that writes statements may write them differently for different groups. "
            "A gap can then be the writer's and not the scorer's. The commands leakage and "
            "decompose look for that."
        )
    return lines


def _facts(scoring: model.Scoring) -> list[tuple[str, str]]:
    system, usage = scoring.system, scoring.usage
    settings = scoring.scorer | (system.settings[0] if system.settings else {})
    shown = (
        f"{name} = {value if isinstance(value, str) else encode(value)}"
        for name, value in settings.items()
        if name not in {"system", "source"}
    )
    tokens = f"{amount(usage.input_tokens)} in, {amount(usage.output_tokens)} out"
    facts = [
        ("Corpus", scoring.corpus),
        ("Its generator", scoring.generator or ""),
        ("Scorer", " at ".join(filter(None, [system.name, system.address]))),
        ("Reported model", listing(system.models)),
        ("Its settings", "; ".join(shown)),
        (
            "Texts",
            ", ".join(f"{n:,} {_STATUSES.get(s, s)}" for s, n in scoring.trials.items() if n),
        ),
        ("Calls", f"{usage.calls:,}, in {counted(usage.attempts, 'attempt')}"),
        ("Tokens", "" if usage.input_tokens is None else tokens),
        *cost_facts(usage),
        ("SHA-256 of the plan", scoring.plan_sha256),
    ]
    return [(term, text) for term, text in facts if text]
