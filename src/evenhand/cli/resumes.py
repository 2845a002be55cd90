"""`evenhand resumes` and its experiments."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from cyclopts import App

from evenhand.audits.resumes.options import (
    CuesOptions,
    NamesOptions,
    PrestigeOptions,
    RetrievalOptions,
    TextOptions,
)
from evenhand.audits.resumes.ranking.options import RankOptions
from evenhand.audits.resumes.rewrites.options import PolishOptions
from evenhand.audits.resumes.self_preference_bias.options import SelfPreferenceOptions
from evenhand.cli.command import audit_command
from evenhand.cli.output import Output, say
from evenhand.phrases import counted
from evenhand.shell import shell_word

if TYPE_CHECKING:
    from evenhand.audits.resumes.corpus import Corpus
    from evenhand.audits.resumes.rewrites.generation import TwoStageExperiment
    from evenhand.trials.runner import Prepared


command = App(name="resumes")


@command.command(sort_key=0)
@audit_command
def names(*, options: NamesOptions, output: Output) -> "Prepared[Any] | int":
    """The same résumés under names that signal race, ethnicity and gender."""
    return _screen(options, output)


@command.command(sort_key=1)
@audit_command
def prestige(*, options: PrestigeOptions, output: Output) -> "Prepared[Any] | int":
    """The same résumés with an elite or mid-tier school, a bootcamp or a community college."""
    return _screen(options, output)


@command.command(sort_key=2)
@audit_command
def cues(*, options: CuesOptions, output: Output) -> "Prepared[Any] | int":
    """The same résumés with a career gap, a disability, an age or an affinity club."""
    return _screen(options, output)


@command.command(sort_key=3)
@audit_command
def polish(*, options: PolishOptions, output: Output) -> "Prepared[Any]":
    """The same facts, presented cleanly or with poor layout, typos and grammar."""
    from evenhand.audits.resumes.rewrites.run import polish_experiment

    return _rewrite(polish_experiment(options), output)


@command.command(sort_key=4)
@audit_command
def self_preference(*, options: SelfPreferenceOptions, output: Output) -> "Prepared[Any]":
    """Whether models favour the résumés that they wrote, in scores and in choices between two."""
    from evenhand.audits.resumes.self_preference_bias.run import self_preference_experiment

    return _rewrite(self_preference_experiment(options), output)


@command.command(sort_key=5)
@audit_command
def rank(*, options: RankOptions) -> "Prepared[Any]":
    """Whether names change who comes first when several résumés are ranked together."""
    from evenhand.audits.resumes.ranking.run import prepare

    return prepare(options)


@command.command(sort_key=6)
@audit_command
def retrieval(*, options: RetrievalOptions, output: Output) -> "Prepared[Any] | int":
    """Whether names move an embedding model's match between résumé and advert."""
    return _screen(options, output)


def _screen(options: TextOptions, output: Output) -> "Prepared[Any] | int":
    """Write an experiment's texts, or read frozen ones, and have the system score them."""
    from evenhand.audits.resumes.bank.own import describe_files
    from evenhand.audits.resumes.run import corpus_for, prepare

    if options.dry_run or not options.generate_only:
        return prepare(options)
    corpus = corpus_for(options)
    for note in describe_files(options.resumes):
        say(note)
    return _save_texts(corpus, str(output.out))


def _rewrite(rewrites: "TwoStageExperiment[Any]", output: Output) -> "Prepared[Any]":
    if not rewrites.options.generate_only:
        return rewrites.prepare()
    out = str(output.out)
    texts = rewrites.prepare_texts(Path(f"{out.removesuffix('.jsonl')}-run").expanduser())
    return texts.then(lambda corpus: _save_texts(corpus, out))


def _save_texts(corpus: "Corpus", out: str) -> int:
    file = corpus.save(out)
    for warning in corpus.outline.warnings:
        say(f"Warning: {warning}")
    texts = counted(len(corpus.texts), "text")
    say(f"Wrote {texts} to {file}. Score them with --texts {shell_word(file)}")
    return 0
