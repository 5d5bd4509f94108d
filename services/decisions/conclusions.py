"""What follows from a comparison, in sentences."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from scorewell.services.decisions.compare import CompareFindings, Comparison
from scorewell.services.metrics.metric import Metric
from scorewell.services.wording import in_words, number

_MOST_PAIRS = 28
_MOST_METRICS = 6


def _is_clear(comparison: Comparison, confidence: float) -> bool:
    return comparison.p_adjusted is not None and comparison.p_adjusted < 1 - confidence


def _pair_sentence(comparisons: Sequence[Comparison], metrics: Mapping[str, Metric], confidence: float) -> str:
    model, baseline = comparisons[0].model, comparisons[0].baseline
    better, worse, doubtful, unclear, untested = [], [], [], [], []
    for each in comparisons:
        if each.difference is None or each.p_adjusted is None:
            untested.append(each.metric)
        elif not _is_clear(each, confidence) and each.p_value is not None and each.p_value < 1 - confidence:
            # Its own interval leaves out 0, so "cannot tell" would seem to contradict the table.
            doubtful.append(each.metric)
        elif not _is_clear(each, confidence):
            unclear.append(each.metric)
        elif metrics[each.metric].compared.better.badness(each.difference) < 0:
            better.append(f"{each.metric} (by {number(abs(each.difference))})")
        else:
            worse.append(f"{each.metric} (by {number(abs(each.difference))})")
    clauses = []
    for word, names in (("better", better), ("worse", worse)):
        if names:
            clauses.append(f"{model} is {word} than {baseline} in {in_words(names, _MOST_METRICS)}")
    if doubtful:
        pair = "they" if clauses else f"{model} and {baseline}"
        names_text = in_words(doubtful, _MOST_METRICS)
        clauses.append(f"{pair} seem to differ in {names_text}, but among this many tests that is not certain")
    if unclear:
        pair = "them" if clauses else f"{model} and {baseline}"
        clauses.append(f"the rows cannot tell {pair} apart in {in_words(unclear, _MOST_METRICS, 'or')}")
    if untested:
        pair = "they" if clauses else f"{model} and {baseline}"
        clauses.append(f"{pair} could not be tested in {in_words(untested, _MOST_METRICS, 'or')}")
    return "; ".join(clauses)


def comparison_conclusions(findings: CompareFindings) -> tuple[str, list[str]]:
    """The finding as a whole, and where there are several pairs of models, a sentence for each."""
    confidence, metrics = findings.settings.confidence, {metric.name: metric for metric in findings.first.metrics}
    by_pair = defaultdict(list)
    for comparison in findings.comparisons:
        by_pair[comparison.model, comparison.baseline].append(comparison)
    pairs = list(by_pair.values())
    sentences = [_pair_sentence(pair, metrics, confidence) for pair in pairs[:_MOST_PAIRS]]
    if len(pairs) == 1:
        return sentences[0], []
    if len(pairs) > _MOST_PAIRS:
        sentences.append(f"the table of differences has the other {len(pairs) - _MOST_PAIRS:,} pairs")
    n_clear = sum(any(_is_clear(each, confidence) for each in pair) for pair in pairs)
    finding = f"the rows show a difference in {n_clear:,} of the {len(pairs):,} pairs"
    # A model's name keeps its own letter case.
    return finding, [f"The {text[4:]}." if text.startswith("the ") else f"{text}." for text in sentences]
