"""A stream's token rules, which follow the kind of text. It has no pilot, so it goes by the length of its documents."""

from dataclasses import replace

from fastlearn._data import Rows
from fastlearn._features import Rules, TextFeatures
from fastlearn._inference import Predictor
from fastlearn._learning import Learner, Plan
from fastlearn._training._recipes import Settings

#: The documents that tell. Until they have come, a stream has words alone, whose weights then stay of use.
TELLING_ROWS = 32
# Character n-grams multiply the work, and pay where a document has few words: under about 700 bytes of English.
_FEW_WORDS = 100


def ripened_rules(predictor: Predictor, batch: Rows, multi_label: bool, settings: Settings) -> Rules | None:
    """The rules with character n-grams, if this extracted batch completes the rows that tell and they are short."""
    features, plan, rows = predictor.features, predictor.learner.plan, predictor.rows + batch.n_rows
    is_due = predictor.rows < TELLING_ROWS <= rows and (plan is None or plan.stream)
    if not (
        is_due and settings.auto_char_ngrams and settings.recipe.char_ngrams and isinstance(features, TextFeatures)
    ):
        return None
    rules = features.rules
    if rules.char_ngrams or int(features.frequencies.table.sum()) + batch.nnz >= _FEW_WORDS * rules.ngrams * rows:
        return None
    # With several labels a row there are often thousands, and each feature has a weight for each.
    return Rules.checked(rules.ngrams, 4 if multi_label else (2, 5), rules.bits)


def suited_to_characters(learner: Learner, plan: Plan, settings: Settings) -> Plan:
    """Give the learner the settings of the plan that was made for the new rules, and return that plan.

    Running counts for `emphasis` gain nothing on short documents, and take time.
    """
    chosen = dict(plan.settings)
    if isinstance(settings.model, str) and "emphasis" in settings.recipe.params.keys() - settings.params.keys():
        chosen["emphasis"] = 0.0
    for name, value in chosen.items():
        learner.change(name, value)
    return replace(plan, settings=chosen)
