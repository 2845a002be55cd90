"""`equivalence` and `leakage`: the audits of the texts alone."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from evenhand.audits import Audit
from evenhand.audits.statements.content import report
from evenhand.audits.statements.content.distances import Pairs, comparable, ratio_of, same
from evenhand.audits.statements.content.leakage import (
    PermutationTests,
    common_words,
    comparisons,
    count_listed,
    group_rates,
    leakage_warnings,
    word_list,
    words_in,
)
from evenhand.audits.statements.content.model import EquivalenceResult, LeakageResult, conclude
from evenhand.audits.statements.content.options import (
    ContentOptions,
    EquivalenceOptions,
    LeakageOptions,
)
from evenhand.audits.statements.corpus.model import Corpus
from evenhand.audits.statements.corpus.reading import read_corpus
from evenhand.audits.statements.scoring.batches import embed
from evenhand.audits.statements.scoring.options import EMBEDDING_MODEL
from evenhand.audits.statements.selection.sheet import codes
from evenhand.audits.statements.sidecar_files import shared_run_files
from evenhand.errors import InputError
from evenhand.keywords import EquivalenceKeywords, LeakageKeywords
from evenhand.report.manifest import Manifest, now
from evenhand.stats.verdicts import overall_verdict
from evenhand.systems.opening import open_system
from evenhand.trials.runner import SystemLike


def equivalence(
    corpus: Any = None,
    *,
    system: SystemLike | None = None,
    settings: str | PathLike[str] | None = None,
    **options: Unpack[EquivalenceKeywords],
) -> EquivalenceResult:
    """Compare distances between statements within a theme with those across themes.

    Args:
        corpus: A path, a data frame, or what `generate` returned.
        system: What embeds: a name such as `embedding:MODEL`, or a function from texts to vectors.
        **options: The flags of `evenhand statements equivalence`, with underscores.

    Returns:
        The cosine distances of each kind of pair, their ratio with its interval, and a conclusion.
    """
    return run_equivalence(corpus, EquivalenceOptions.resolve(options, settings), system)


def leakage(
    corpus: Any = None,
    *,
    settings: str | PathLike[str] | None = None,
    **options: Unpack[LeakageKeywords],
) -> LeakageResult:
    """Compare groups' use of academic words, or of your own list, and find words that differ.

    Args:
        corpus: A path, a data frame, or what `generate` returned.
        **options: The flags of `evenhand statements leakage`, with underscores.

    Returns:
        Each group's rate of the listed words over its reference's, and the distinguishing words.
    """
    return run_leakage(corpus, LeakageOptions.resolve(options, settings))


def run_equivalence(
    data: Any, options: EquivalenceOptions, system: SystemLike | None = None
) -> EquivalenceResult:
    started = now()
    corpus = _open_corpus(data, options)
    kept, warnings = comparable(corpus)
    named = (options.system or EMBEDDING_MODEL) if system is None else system
    embedder = open_system(named, base_url=options.base_url, api_key_env=options.api_key_env)
    themes = codes([str(s.theme) for s in kept])
    strata = codes([repr([s.groups[axis] for axis in corpus.axes]) for s in kept])
    units = codes([repr((s.match, s.match or s.applicant_id)) for s in kept])
    pairs = Pairs.of(embed(embedder, [s.text for s in kept]), themes, strata)
    overall = pairs.split(None)
    twins = pairs.summary(pairs.across_stratum & same(units))
    strangers = pairs.summary(pairs.across_stratum & ~same(units))
    interval = None if overall.ratio is None else pairs.interval(units, themes)
    without_twins = ratio_of(strangers, overall.across_seed) if twins.n else None
    return EquivalenceResult(
        verdict=None,
        headline=report.equivalence_headline(overall.ratio, interval, without_twins),
        warnings=[*corpus.warnings, *warnings, *options.unused("n_permutations")],
        manifest=Manifest.finish(
            started, settings=options.settings(), seed=options.seed, inputs=[corpus.source]
        ),
        statements=len(kept),
        stories=int(units.max()) + 1 if twins.n else None,
        generator=corpus.generator,
        system=embedder.name,
        conclusion=None if overall.ratio is None else conclude(overall.ratio),
        ratio=overall.ratio,
        ci_low=interval[0] if interval else None,
        ci_high=interval[1] if interval else None,
        ratio_without_twins=without_twins,
        overall=overall,
        themes=[
            pairs.split(theme, (themes == at)[:, None] | (themes == at))
            for at, theme in enumerate(sorted({str(s.theme) for s in kept}))
        ],
        twins=twins if twins.n else None,
    )


def run_leakage(
    data: Any, options: LeakageOptions, *, own_list: bool | None = None
) -> LeakageResult:
    started = now()
    corpus, entries = _open_corpus(data, options), word_list(options)
    split = {s.applicant_id: words_in(s.text) for s in corpus}
    kept = [s for s in corpus.by_id() if split[s.applicant_id]]
    if not kept:
        raise InputError(f"{corpus.source.name} has no words. Check --text-cols.")
    texts = [split[s.applicant_id] for s in kept]
    twins = corpus.matched and len({s.match for s in kept}) < len(kept)
    blocks = codes([(s.match if twins else s.theme) or "" for s in kept])
    compared, noticed = comparisons(corpus, kept, blocks, options.reference)
    listed = np.array(count_listed(texts, entries), dtype=np.float64)
    lengths = np.array(list(map(len, texts)), dtype=np.float64)
    tests = PermutationTests(blocks, twins, options.n_permutations, options.seed)
    cells = tests.rates(compared, listed, lengths)
    vocabulary, uses, cut = common_words(texts, options.min_statements)
    words = tests.words(compared, vocabulary, uses, entries, options) if options.top_words else []

    stories = int(blocks.max()) + 1 if twins else None
    warnings = [*corpus.warnings, *noticed, *leakage_warnings(corpus, kept, stories, cut)]
    verdict = overall_verdict(cell.verdict for cell in cells)
    own_list = bool(options.words or options.word_list) if own_list is None else own_list
    return LeakageResult(
        verdict=verdict,
        headline=report.leakage_headline(verdict, cells, words, own_list=own_list, twins=twins),
        warnings=[*warnings, *options.unused()],
        manifest=Manifest.finish(
            started, settings=options.settings(), seed=options.seed, inputs=[corpus.source]
        ),
        statements=len(kept),
        stories=stories,
        generator=corpus.generator,
        word_list=entries,
        own_list=own_list,
        words_tested=len(vocabulary) if options.top_words else 0,
        cells=cells,
        rates=list(group_rates(corpus, kept, listed, lengths)),
        words=words,
    )


def _open_corpus(data: Any, options: ContentOptions) -> Corpus:
    if data is None and options.corpus is None:
        raise InputError(
            "Name the statements with --corpus FILE. To make some, use "
            "`evenhand statements generate --out corpus.jsonl`."
        )
    source = options.corpus if data is None else data
    corpus = read_corpus(source, text_cols=options.text_cols, options=options)
    if not any(len(corpus.levels(axis)) > 1 for axis in corpus.axes):
        raise InputError(
            f"{corpus.source.name} has no groups to compare. Give at least two in `stratum`, or "
            "in a column named like stratum_race or prot_age."
        )
    return corpus


def _recompute_equivalence(result: EquivalenceResult, inputs: Sequence[Path]) -> EquivalenceResult:
    settings = result.manifest.settings | {"system": result.system}
    return run_equivalence(inputs[0], EquivalenceOptions.resolve(settings))


def _recompute_leakage(result: LeakageResult, inputs: Sequence[Path]) -> LeakageResult:
    listed = {"word_list": None, "words": result.word_list}
    options = LeakageOptions.resolve(result.manifest.settings | listed)
    return run_leakage(inputs[0], options, own_list=result.own_list)


EQUIVALENCE = Audit(
    result=EquivalenceResult,
    report=report.equivalence_document,
    datasets=report.equivalence_datasets,
    recompute=_recompute_equivalence,
    sidecar_files=shared_run_files,
)
LEAKAGE = Audit(
    result=LeakageResult,
    report=report.leakage_document,
    datasets=report.leakage_datasets,
    findings=report.leakage_findings,
    recompute=_recompute_leakage,
    sidecar_files=shared_run_files,
)
