"""Choosing the columns that a model of a whole table learns from, and the role of each."""

from typing import Any

from fastlearn._data import TableColumn
from fastlearn._read._layout import Feature
from fastlearn._read.detect._chooser import ColumnChooser
from fastlearn._read.detect._notation import as_written
from fastlearn._read.detect._roles import Role
from fastlearn._system import listed, printable
from fastlearn.errors import ParameterError

_MOST_TEXTS = 100
_WIDE = 4  # other columns


class FeatureChooser(ColumnChooser):
    """Chooses the columns of a table that has no text, or for which the options or the training file ask for more."""

    def _title(self, column: int) -> str:
        return self._samples[column].name

    def choose(self) -> dict[str, Any]:
        options, schema = self._context.options, self._context.schema
        weight, has_roles = self._weight(), options.features or options.categorical or options.numeric
        ignored = self._given("ignore", required=schema.kind is None)
        self._set_aside = {*ignored, *(() if weight is None else [weight])}
        if schema.features:
            chosen = self._as_trained()
        elif schema.kind is None and (has_roles or self._has_no_text()):
            chosen = self._afresh()
        elif has_roles:
            raise ParameterError("This model reads text alone, and only a new model can take other columns.")
        else:
            chosen = super().choose()
            chosen["hint"] = self._hint({*chosen["label_columns"], *chosen["text"]})
        if weight is not None and weight in chosen["label_columns"]:
            raise ParameterError(f"--label and --weight both name column {weight + 1} of {self._context.name}.")
        if weight is not None:
            (chosen["weight"],) = self._features({weight: self._column(weight, "number")})
        return chosen

    def _weight(self) -> int | None:
        if not self._context.labelled:
            return None
        if given := self._given("weight"):
            if len(given) > 1:
                raise ParameterError("--weight takes one column.")
            return given[0]
        trained = self._context.schema.weight
        found = self._given_as([trained] if trained else [], "--weight", required=False)
        if trained and not found:
            self._warnings.append(
                f"training weighed rows by '{printable(trained, 40)}', and these have no such column."
            )
        return found[0] if found else None

    def _has_no_text(self) -> bool:
        """Whether the column that looks most like a text is none, or is not all there is."""
        is_apart = self._context.schema.labels_apart
        if self._context.options.text is not None or not (self._context.labelled or is_apart):
            return False
        labels, key = self._known_labels()
        if self._text_by_name(labels):
            return False
        free = [c for c in self._all if c not in (*labels, *self._set_aside)]
        if any(self._samples[c].has_sentences for c in free):
            return False
        texts = [c for c in free if self._samples[c].prose or self._samples[c].may_be_text]
        roles = [c for c in free if self._role(c).name]
        varied = [c for c in roles if c not in texts and self._samples[c].distinct > 1]
        if len(varied) >= _WIDE:  # names, addresses and phrases that recur are then columns like the rest
            return True
        if texts or not roles:
            return False
        others = (self._samples[c] for c in free if self._role(c).name in ("category", ""))
        has_words = any(sample.filled and not sample.numeric for sample in others)
        return len(roles) > has_words + (not (labels or key or is_apart))  # a label not yet known is among them

    def _role(self, column: int) -> Role:
        return Role("", "an index") if self._is_index(column) else self._samples[column].role

    def _hint(self, used: set[int]) -> str:
        if self._context.schema.kind or not self._context.labelled:
            return ""
        others = ((c, self._samples[c]) for c in self._all if c not in used | self._set_aside)
        usable = [c for c, s in others if s.distinct > 1 and (s.repeats or (s.numeric and s.ids_or_scores))]
        if not usable:
            return ""
        names = listed((f"'{printable(self._title(c), 40)}'" for c in usable), 5)
        return f"only the text is learned from. To use {names} too, pass --features auto."

    def _afresh(self) -> dict[str, Any]:
        options = self._context.options
        roles = self._stated_roles()
        is_auto = options.features == "auto" or (not options.features and self._has_no_text())
        named = () if options.features == "auto" else self._given("features")
        labels, key = self._known_labels({*roles, *named}) if self._context.labelled else ((), None)
        if not (labels or key) and self._context.labelled:
            texts = (c for c in self._all if self._role(c).name in ("text", "date", "vector"))
            labels, key = self._label_by_content((*roles, *named, *texts))
        if both := {*labels, *self._set_aside} & {*roles, *named}:
            name = printable(self._title(min(both)), 40)
            raise ParameterError(f"The column '{name}' cannot be a feature, since it is the label, weight or ignored.")
        if not (options.features or is_auto or options.text):
            used = (*labels, *roles)
            roles |= dict.fromkeys(self._text_by_name(used) or self._longest_text(used), "text")
        for c in named:
            roles.setdefault(c, self._role(c).name or "category")
        records = {self._names[c].rpartition(".")[0] for c in self._nested}
        left_out = []
        for c in (c for c in self._all if is_auto and c not in (*labels, *roles, *self._set_aside)):
            if (role := self._role(c)).name:
                roles[c] = role.name
            elif self._title(c) not in records:
                left_out.append((c, role.reason))
        self._check(roles)
        chosen = self._chosen(labels, key, {c: self._column(c, roles[c]) for c in sorted(roles)})
        hint = "" if options.features or is_auto else self._hint({*labels, *roles})
        return chosen | {"hint": hint, "left_out": tuple(left_out)}

    def _longest_text(self, used: tuple[int, ...]) -> list[int]:
        texts = [c for c in self._all if c not in (*used, *self._set_aside) and self._role(c).name == "text"]
        return sorted(texts, key=lambda c: self._samples[c].likeness_to_text)[-1:]

    def _stated_roles(self) -> dict[int, str]:
        roles: dict[int, str] = {}
        for option, role in (("text", "text"), ("categorical", "category"), ("numeric", None)):
            for c in self._given(option):
                if c in roles:
                    raise ParameterError(f"The column '{printable(self._title(c), 40)}' is given two roles.")
                roles[c] = role or self._samples[c].numeric_role or "number"
        return roles

    def _check(self, roles: dict[int, str]) -> None:
        if not roles and not any(sample.filled for sample in self._samples):
            raise self._error("there are no rows to read.")
        if not roles:
            raise self._error("no column can be learned from. Name some with --features.")
        if list(roles.values()).count("text") > _MOST_TEXTS:
            raise self._error(f"over {_MOST_TEXTS} columns hold text. Name fewer with --features.")
        if self._names:
            self._refuse_duplicates(list(roles), None)
        stated = self._stated_roles()
        for c in (c for c in roles if c not in stated and self._samples[c].unit):
            self._warnings.append(
                f"'{printable(self._title(c), 40)}' has numbers with a unit, such as "
                f"'{printable(self._samples[c].cells[0], 20)}', and so is read as {roles[c]}. Remove the unit."
            )

    def _column(self, position: int, role: str) -> TableColumn:
        size = self._samples[position].vector_size if role == "vector" else int(role in ("number", "date"))
        return TableColumn(self._title(position), role, size)

    def _as_trained(self) -> dict[str, Any]:
        """By name, or where either file has no header by position, with or without the labels."""
        schema, labelled = self._context.schema, self._context.labelled
        old_labels: tuple[int, ...] = schema.label_columns
        positions: list[Any] = [feature.position for feature in schema.features]
        if self._names and schema.names:
            positions = [next(iter(self._named(feature.column.name)), None) for feature in schema.features]
            if missing := [f.column.name for f, c in zip(schema.features, positions, strict=True) if c is None]:
                names = listed((f"'{printable(name, 40)}'" for name in missing), 8)
                raise self._error(f"the model was trained with the column{'s' * (len(missing) > 1)} {names} too.")
            self._refuse_duplicates(positions, None)
            old_labels = tuple(c for old in old_labels for c in self._named(schema.names[old])[:1])
            old_labels = old_labels if len(old_labels) == len(schema.label_columns) else ()
        elif not labelled and len(self._all) == schema.width - len(old_labels):
            positions, old_labels = [c - sum(c > label for label in old_labels) for c in positions], ()
        elif len(self._all) != schema.width:
            raise self._error(f"it has {len(self._all)} column(s), and the training file had {schema.width}.")
        self._refuse_other_roles({c: f.column.role for c, f in zip(positions, schema.features, strict=True)})
        labels, key = self._known_labels(positions)
        labels = labels if self._context.options.label is not None or key else old_labels or labels
        if not (labels or key) and labelled:
            if schema.names and schema.label is not None:
                name = printable(schema.names[schema.label], 40)
                raise self._error(f"there is no label column '{name}'. If it has another name, pass --label.")
            labels, key = self._label_by_content(tuple(positions))
        if len(set(positions) - set(labels)) < len(positions):
            raise self._error("one column would be read twice, as two features or as the label too.")
        return self._chosen(labels, key, {c: f.column for c, f in zip(positions, schema.features, strict=True)})

    def _refuse_other_roles(self, trained: dict[int, str]) -> None:
        named = () if self._context.options.features == "auto" else self._given("features")
        allowed = {"text": ("text",), "categorical": ("category",), "numeric": ("number", "date", "vector")}
        other = [c for option, roles in allowed.items() for c in self._given(option) if trained.get(c) not in roles]
        for c in (*other, *set(named) - set(trained), *self._set_aside & set(trained)):
            raise ParameterError(
                f"The model {f'reads as {trained[c]}' if c in trained else 'does not read'} the column "
                f"'{printable(self._title(c), 40)}'. Only a new model can give it another role."
            )

    def _chosen(self, labels: tuple[int, ...], key: str | None, columns: dict[int, TableColumn]) -> dict[str, Any]:
        text = tuple(c for c, column in columns.items() if column.role == "text")
        features, as_trained = self._features(columns), labels == self._context.schema.label_columns
        return self._fields(labels, key, text, as_trained) | {"features": features}

    def _features(self, columns: dict[int, TableColumn]) -> tuple[Feature, ...]:
        return as_written(self._context, columns, self._samples, self._delimiter, self._warnings.append)
