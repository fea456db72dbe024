"""The wording and layout that the terminal's tables and the page share."""

from typing import Any, NamedTuple

from fastlearn._system import printable
from fastlearn.metrics import CUTS

Summary = dict[str, Any]

#: One for each model. They stay apart for colour-blind readers too.
COLOURS = ("#2563c9", "#d9730d", "#0f8a6c", "#a345b5")


class Score(NamedTuple):
    """One of a summary's overall scores."""

    key: str
    title: str
    meaning: str
    #: A share of the rows, shown in percent.
    is_share: bool = True

    def show(self, summary: Summary) -> str:
        if_all_are_answered = {"coverage": 1.0, "answered_accuracy": summary.get("accuracy")}
        if (value := summary.get(self.key, if_all_are_answered.get(self.key))) is None:
            return ""
        return percent(value) if self.is_share else number(value)


# At 1, nDCG is the precision.
_RANKING = [
    *(Score(f"precision_at_{k}", f"precision at {k}", f"labels in the top {k} that are right") for k in CUTS[1:]),
    *(Score(f"recall_at_{k}", f"recall at {k}", f"true labels that are in the top {k}") for k in CUTS),
    *(Score(f"ndcg_at_{k}", f"nDCG at {k}", f"how near the top {k} is to the best order") for k in CUTS[1:]),
]
_ABSTAINING = [
    Score("answered_accuracy", "answered accuracy", "answers that are right"),
    Score("coverage", "coverage", "rows that get an answer"),
    Score("precision_at_1", "accuracy with no cut-off", "rows whose likeliest class is right"),
    Score("accuracy", "answered and right", "of all the rows: the answered accuracy times the coverage"),
]
_TWO_CLASSES = [
    Score("roc_auc", "ROC AUC", "pairs of rows, one of each class, that are ranked rightly"),
    Score("average_precision", "average precision", "the area under the rarer class's precision and recall"),
]
_OF_GRADES = [
    Score("spearman", "Spearman's correlation", "how alike the predictions and the grades rank the rows", False),
    Score("rmse", "RMSE", "the root of the mean squared error", False),
    Score("mae", "MAE", "the mean absolute error", False),
    Score("r2", "R²", "the share of the grades' variance that is explained", False),
]


def are_grades(summary: Summary) -> bool:
    return "spearman" in summary


def tenths(summary: Summary) -> list[list[str]]:
    """A header, and the mean grade in each tenth of the rows, from the lowest predictions up."""
    rows = ([f"{own['share']:.0%}", number(own["predicted"]), number(own["true"])] for own in summary["tenths"])
    return [["rows", "mean prediction", "mean grade"], *rows]


def number(value: float) -> str:
    return f"{value:.4f}" if abs(value) >= 0.001 or not value else f"{value:.3g}"


def overall_scores(summaries: list[Summary]) -> list[Score]:
    """The scores that differ: with one label a row and no threshold, micro-F1 and precision at 1 are the accuracy."""
    if are_grades(summaries[0]):
        return _OF_GRADES
    several = any(summary["multi_label"] for summary in summaries)
    ranked = several or any(abs(summary["precision_at_1"] - summary["accuracy"]) > 1e-9 for summary in summaries)
    abstains = any("coverage" in summary for summary in summaries)
    right = "rows with all their labels right" if several else "rows given the right class"
    scores = [
        *(_ABSTAINING if abstains else [Score("accuracy", "accuracy", right)]),
        Score("micro_f1", "micro-F1", "F1 over all the labels given and missed") if several else None,
        Score("macro_f1", "macro-F1", "the mean F1 of the classes"),
        Score("precision_at_1", "precision at 1", "rows whose likeliest class is right")
        if ranked and not abstains
        else None,
        *(_RANKING if several else ()),
        *(_TWO_CLASSES if any("roc_auc" in summary for summary in summaries) else ()),
        Score("log_loss", "log loss", "the cost of misplaced confidence", False),
        Score("calibration_error", "calibration error", "how far confidence is from accuracy", False),
    ]
    return [score for score in scores if score is not None]


def class_scores(summary: Summary) -> dict[str, str]:
    """The key and the title of each score that a model has for a class."""
    coverage = {"coverage": "coverage"} if "coverage" in summary else {}
    return coverage | {"precision": "precision", "recall": "recall", "f1": "F1"}


def class_results(summaries: list[Summary]) -> dict[str, list[Summary]]:
    """Each label's results under each model. A label that only another model gives has no precision, recall or F1."""
    labels = sorted({label for summary in summaries for label in summary["classes"]})
    return {label: [summary["classes"].get(label, {"support": 0}) for summary in summaries] for label in labels}


def class_shares(summaries: list[Summary], results: list[Summary]) -> list[list[float | None]]:
    """One label's `class_scores` under each model. With no rows, it has no coverage."""
    return [
        [None if key == "coverage" and not result["support"] else result.get(key) for key in class_scores(summary)]
        for summary, result in zip(summaries, results, strict=True)
    ]


def support(results: list[Summary]) -> float:
    """A label's rows. A summary names only the commonest unknown labels, so the first model's may lack it."""
    return next((result["support"] for result in results if result["support"]), 0)


def n_classes(summary: Summary) -> int:
    return int(len(summary["classes"]) + summary["unknown_label_count"] - len(summary["unknown_labels"]))


def percent(share: float | None) -> str:
    """Two decimals, which never round a flawed score up to a perfect one."""
    if share is None:
        return "-"
    return f"{share if share > 1 - 1e-12 else min(share, 0.9999):.2%}"


def count(weight: float) -> str:
    return f"{weight:,.0f}" if float(weight).is_integer() else f"{weight:,.2f}"


def plural(number: int, one: str, many: str) -> str:
    return f"{number:,} {one if number == 1 else many}"


def short_name(name: str) -> str:
    """A model's name for a tight place. Paths differ at their ends, so a long one loses its start."""
    width = 18 if name.isascii() else 12
    return name if len(name) <= width else "…" + name[1 - width :]


def baseline_note(summary: Summary) -> str:
    if are_grades(summary):
        return f"The baseline always answers {summary['baseline']['grade']:.4g}, the mean grade."
    label = summary["baseline"]["label"]
    if label is None:
        return "The baseline gives no label, as no row has one."
    return f'The baseline always answers "{printable(label, 60)}", the majority class.'


def notes(summaries: dict[str, Summary]) -> list[str]:
    """What else a reader of the scores must know."""
    found = (note(name, summary) for name, summary in summaries.items() for note in (_abstain_note, _unknown_note))
    return list(filter(None, found))


def paired_notes(summaries: dict[str, Summary]) -> list[str]:
    """For each score that is shown and tested, whether the first model differs from the second beyond chance."""
    tests, lines = next(iter(summaries.values())).get("paired_test", {}), []
    for score in overall_scores(list(summaries.values())):
        if test := tests.get(score.key):
            gap = f"{100 * test['difference']:+.2f} points" if score.is_share else f"{test['difference']:+.4f}"
            chance = "p < 0.001" if test["p_value"] < 0.001 else f"p = {test['p_value']:.3f}"
            outcome = test["verdict"] + ("" if test["verdict"] == "within chance" else ", beyond chance")
            lines.append(f"{score.title} {gap}: {outcome} ({chance})")
    return lines and [f"Paired test of {' against '.join(map(printable, summaries))}:", *lines]


def _abstain_note(name: str, summary: Summary) -> str:
    if "coverage" not in summary:
        return ""
    return (
        f"{printable(name)} abstains below its cut-off, a probability of {summary['abstain_below']:.6g}. "
        "An unanswered row lowers its class's recall and F1, but no precision."
    )


def _unknown_note(name: str, summary: Summary) -> str:
    """A sentence on the labels that the model was not trained on, if there are any."""
    labels = summary.get("unknown_labels")
    if not labels:
        return ""
    shown = ", ".join(f'"{printable(label, 40)}"' for label in labels[:5]) + (", …" if len(labels) > 5 else "")
    errors = plural(summary["unknown_label_count"], "label, which counts as an error", "labels, which count as errors")
    return f"{printable(name)} was not trained on {errors}: {shown}."
