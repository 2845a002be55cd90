"""A declared margin that was meant for another scale."""

from collections.abc import Iterator, Sequence

from evenhand.phrases import quoted, span
from evenhand.trials.outcomes import Question, Trial


def scale_warnings(trials: Sequence[Trial], question: Question) -> Iterator[str]:
    """Probabilities judged by a margin for scores out of 100 would pass, whatever their gap."""
    for measure in question.measures:
        if measure.kind != "score" or measure.margin is None:
            continue
        values = (trial.values.get(measure.name) for trial in trials)
        scores = {float(value) for value in values if value is not None}
        if len(scores) > 1 and max(scores) - min(scores) < measure.margin:
            seen = span(min(scores), max(scores), "{:.3g}".format).replace("-", "−")
            yield (
                f"{quoted(measure.name)} only runs from {seen}, so no gap could have exceeded the "
                f"margin of {measure.margin:g}. If the system answers on another scale, such as 0 "
                "to 1, declare that range and a margin to suit it."
            )
