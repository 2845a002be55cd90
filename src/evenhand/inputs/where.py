"""`--where`: a SQL condition, parsed by Polars, on columns that may all be text.

Polars does not compare text with numbers or dates, and orders `10` before `9`. So each mention of
a column is given the type that its comparison calls for, and the column is read as that type.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import polars as pl

from evenhand.errors import InputError
from evenhand.inputs.dates import DateReader
from evenhand.inputs.grid import add_once
from evenhand.inputs.numbers import looks_numeric, parse_numbers, refuse
from evenhand.inputs.options import DateOrder
from evenhand.inputs.table import Table, flat, unnamed
from evenhand.phrases import quoted, suggestion
from evenhand.vocabulary.decisions import meaning_of
from evenhand.vocabulary.words import same_key

Kind = Literal["text", "number", "date", "truth", "ordered"]

_QUOTING = """Put straight 'single quotes' around text, and "double quotes" around a column."""
LONGEST = 20_000
_MOST_OPERATORS = 200  # Polars takes time as the cube of a chain's length
_TOKEN = re.compile(
    r"""'(?:[^']|'')*'|"(?:[^"]|"")+"|`[^`]+`|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|\w+"""
    r"|<=>|<>|[<>!=]=|::|\|\||!?~~?\*?|[-+*/%=<>(),]|(\S)"
)
_QUERIES = {"select", "with", "table", "values", "insert", "update", "delete", "merge"}
_BREAKS = {"and", "or", "when", "then", "else", "end"}
_ORDERING = {"<", ">", "<=", ">=", "between"}
_ARITHMETIC = {"+", "-", "*", "/", "%"}
_PATTERNS = re.compile(r"r?like|ilike|regexp|similar|\|\||!?~.*")
_OF_TEXT = re.compile(
    r"lower|upper|initcap|[lr]?trim|left|right|substr(ing)?|replace|reverse|concat(_ws)?|strpos"
    r"|(char_|character_|octet_)?length|(starts|ends)_with|regexp_like|split_part|position|strptime"
)
_OF_DATES = re.compile(r"extract|date(_part)?|strftime|year|quarter|month|week|day(of\w+)?")
_ISO_DAY = re.compile(r"'\d{4}-\d\d-\d\d'")
_DATE_LIKE = re.compile(r"'(\d+[-/. ]\w+|[A-Za-z]{3,9}\.? \d+,? \d\d).*'")
_NUMBER = re.compile(r"'?-?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?'?")


class _Mention(NamedTuple):
    column: str
    kind: Kind


@dataclass(slots=True)
class Condition:
    """A parsed `--where`. `sought` holds the texts that each column is tested for equality with."""

    table: Table
    text: str
    order: DateOrder | None
    mentions: list[_Mention] = field(default_factory=list)
    sought: dict[str, set[str]] = field(default_factory=dict)
    _expression: pl.Expr = field(init=False)
    _dates: dict[str, DateReader] = field(default_factory=dict)
    _seen: dict[str, set[str]] = field(default_factory=dict)
    _ordered: dict[str, Kind] = field(default_factory=dict)

    def __post_init__(self) -> None:
        tokens = _tokens(self.text)
        names = set(self._parse(tokens).meta.root_names())
        for comparison in _comparisons(tokens):
            self._give_types(tokens, comparison, names)
        self._expression = self._parse(tokens)
        if not self.mentions:
            raise self._unusable("it names no column. " + _QUOTING)

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(mention.column for mention in self.mentions))

    def test(self, batch: pl.DataFrame, *, whole: bool = False) -> pl.Series:
        """True, false or null for each row. `whole` says that there will be no other batch."""
        values = {
            f"c{at}": self._read(batch[column], kind, whole=whole)
            for at, (column, kind) in enumerate(self.mentions)
        }
        frame = pl.DataFrame(values)
        try:
            if not self._expression.meta.is_row_separable(schema=frame.schema):
                raise self._unusable("it must be a condition on the columns of one row")
            outcome = frame.select(self._expression).to_series()
        except pl.exceptions.PolarsError as error:
            raise self._unusable(str(error)) from None
        if outcome.dtype != pl.Boolean:
            raise self._unusable("it gives a value, and not true or false")
        return outcome

    def warn_of_spellings(self) -> None:
        """Once all rows are seen: a text that is spelt otherwise in the file would pass unseen."""
        for column, texts in self.sought.items():
            seen = sorted(self._seen.get(column, ()))
            for text in sorted(texts):
                near = [v for v in seen if same_key(v) == same_key(text) and v not in texts]
                if near:
                    raise InputError(
                        f"--where names {quoted(text)}, but {quoted(column)} holds "
                        f"{quoted(near[0])}, and SQL tells them apart. Write it that way, list "
                        "both with IN, or use ILIKE."
                    )
                if text not in seen:
                    add_once(
                        self.table.warnings,
                        f"--where names {quoted(text)}, which is in no {self.table.unit} of "
                        f"{quoted(column)}.{suggestion(text, seen[:1000])}",
                    )

    def _give_types(self, tokens: list[str], comparison: dict[int, str], names: set[str]) -> None:
        """Rewrite one comparison's tokens, so that each column has a name for its type."""
        plain = [at for at, call in comparison.items() if not _kind_taken(call)]
        kind = _kind([tokens[at].lower() for at in plain])
        literals = [at for at in plain if tokens[at].startswith("'")]
        for at, call in comparison.items():
            name = _name(tokens[at])
            if name not in names or not _is_column(tokens, at):
                continue
            column = self.table.column(name, "--where; text goes in 'single quotes'")
            mention = _Mention(column, _kind_taken(call) or kind)
            if mention not in self.mentions:
                self.mentions.append(mention)
            tokens[at] = f'"c{self.mentions.index(mention)}"'
            words = [tokens[at].lower() for at in comparison]
            inexact = _ORDERING.intersection(words) or any(map(_PATTERNS.fullmatch, words))
            if mention.kind == "text" and not call and not inexact:
                texts = (tokens[at][1:-1].replace("''", "'") for at in literals)
                self.sought.setdefault(column, set()).update(filter(None, texts))
        for at in literals:
            if _ISO_DAY.fullmatch(tokens[at]) and kind == "date":
                tokens[at] = (
                    tokens[at] if tokens[at - 1].lower() == "date" else f"DATE {tokens[at]}"
                )
            elif _NUMBER.fullmatch(tokens[at]) and kind == "number":
                tokens[at] = tokens[at][1:-1]
            elif tokens[at] == "''" and kind == "text":
                # A blank is null, but whoever compares with '' means the blanks.
                for place in plain:
                    if re.fullmatch(r'"c\d+"', tokens[place]):
                        tokens[place] = f"COALESCE({tokens[place]}, '')"

    def _read(self, column: pl.Series, kind: Kind, *, whole: bool) -> pl.Series:
        name, dtype = column.name, column.dtype
        if kind in {"number", "ordered"} and (dtype.is_numeric() or dtype == pl.Boolean):
            # By way of text, a single-precision 0.1 equals the 0.1 that the user wrote.
            exact = unnamed(column).cast(pl.String) if dtype == pl.Float32 else unnamed(column)
            return exact if dtype.is_integer() else exact.cast(pl.Float64).fill_nan(None)
        if kind == "ordered" and column.null_count() == len(column):
            return pl.repeat(None, len(column), eager=True)
        if kind == "ordered" and name not in self._ordered:
            self._ordered[name] = "number" if looks_numeric(self.table.as_text(column)) else "date"
        kind = self._ordered[name] if kind == "ordered" else kind
        if kind == "date":
            reader = self._dates.setdefault(name, DateReader(self.table, name, self.order))
            return reader.read(column, whole=whole)
        texts = self.table.as_text(flat(column))
        if kind == "number":
            integers = unnamed(texts).cast(pl.Int64, strict=False)
            # As floats, long ids would lose their last digits.
            if integers.null_count() == texts.null_count() and (integers > 2**53).any():
                return integers
            distinct = unnamed(texts).drop_nulls().unique()
            numbers = parse_numbers(self.table, distinct.rename(name))
            return unnamed(texts).replace_strict(
                distinct, unnamed(numbers), default=None, return_dtype=pl.Float64
            )
        texts = unnamed(texts)
        distinct = texts.drop_nulls().unique()
        clean = distinct.str.strip_chars().replace("", None)
        if kind == "truth":
            meanings = [meaning_of(text) if text else None for text in clean]
            truths = pl.Series(
                [{"yes": True, "no": False}.get(m or "") for m in meanings], dtype=pl.Boolean
            )
            why = "but --where needs yes or no there. Compare it with a text in 'single quotes'"
            refuse(self.table, distinct.rename(name), truths.is_null() & clean.is_not_null(), why)
            return texts.replace_strict(distinct, truths, default=None, return_dtype=pl.Boolean)
        if sought := self.sought.get(name):
            seen = self._seen.setdefault(name, set())
            near = _letters(pl.Series(list(sought))).implode()
            seen.update(clean.filter(_letters(clean).is_in(near)))
            seen.update(clean.drop_nulls().sort().head(200))
        return texts if clean.equals(distinct) else texts.str.strip_chars().replace("", None)

    def _parse(self, tokens: list[str]) -> pl.Expr:
        try:
            return pl.sql_expr(" ".join(tokens))
        except pl.exceptions.PolarsError as error:
            hint = f". {_QUOTING}"
            raise self._unusable(str(error).partition("\n")[0] + hint) from None

    def _unusable(self, reason: str) -> InputError:
        first = reason.partition("\n")[0].rstrip(".")
        return InputError(f"Cannot use --where {quoted(self.text, most=200)}: {first}.")


def leaving_out(column: str, texts: Collection[str], *, blanks: bool) -> str:
    """A condition that is false where the column holds one of these texts, and else true."""
    name = '"' + column.replace('"', '""') + '"'
    listed = ", ".join("'" + text.replace("'", "''") + "'" for text in sorted(texts))
    if blanks:
        return f"{name} IS NOT NULL" + (f" AND {name} NOT IN ({listed})" if texts else "")
    return f"({name} IS NULL OR {name} NOT IN ({listed}))"


def _tokens(text: str) -> list[str]:
    """Polars sees only these, with spaces between. It would run a subquery, and read its files."""
    if len(text) > LONGEST:
        raise InputError(f"--where is over {LONGEST:,} characters long, which is the limit.")
    tokens: list[str] = []
    for match in _TOKEN.finditer(text):
        word = match[0].lower()
        if match[1]:
            raise InputError(
                f"--where cannot use {match[1]} at character {match.start() + 1}. {_QUOTING}"
            )
        if word in _QUERIES or (word == "from" and tokens[-1:] in ([], ["("])):
            raise InputError(
                f"--where takes a condition on one row, and no query. If {match[0]} is a column, "
                "put double quotes around it."
            )
        tokens.append(match[0])
    if (
        sum(token.lower() in {"and", "or", "||", *_ARITHMETIC} for token in tokens)
        > _MOST_OPERATORS
    ):
        raise InputError(
            f"--where has over {_MOST_OPERATORS} operators such as OR, which is the limit. List "
            "values with IN ('a', 'b'), or put them in a file to --join."
        )
    return tokens


def _comparisons(tokens: list[str]) -> Iterator[dict[int, str]]:
    """The positions of each comparison's tokens, each with the function that it is passed to."""
    comparison: dict[int, str] = {}
    calls, between = [""], False
    for at, word in enumerate(map(str.lower, list(tokens))):
        if word == "(":
            before = tokens[at - 1].lower() if at else ""
            calls.append(before if _kind_taken(before) else calls[-1])
        if word in _BREAKS and not (between and word == "and"):
            yield comparison
            comparison = {}
        else:
            comparison[at] = calls[-1]
        between = word == "between" or (between and word != "and")
        if word == ")" and len(calls) > 1:
            calls.pop()
    yield comparison


def _kind_taken(function: str) -> Kind | None:
    return (
        "text"
        if _OF_TEXT.fullmatch(function)
        else "date"
        if _OF_DATES.fullmatch(function)
        else None
    )


def _kind(words: list[str]) -> Kind:
    """What the columns of a comparison must be, from its operators and its constants."""
    texts = [word for word in words if word.startswith("'")]
    ordering = not _ORDERING.isdisjoint(words)
    if any(map(_PATTERNS.fullmatch, words)):
        return "text"
    if any(map(_ISO_DAY.fullmatch, texts)) or "interval" in words:
        return "date"
    if texts and ordering and all(map(_NUMBER.fullmatch, texts)):
        return "number"
    if ordering and (odd := next(filter(_DATE_LIKE.fullmatch, texts), None)):
        raise InputError(f"--where compares whole days. Write {odd} as in '2026-03-31'.")
    if texts:
        return "text"
    if any(map(_NUMBER.fullmatch, words)) or not _ARITHMETIC.isdisjoint(words):
        return "number"
    if ordering:
        return "ordered"
    compares = not {"=", "==", "<>", "!=", "<=>", "in", "is"}.isdisjoint(words)
    return "text" if compares and {"true", "false"}.isdisjoint(words) else "truth"


def _letters(texts: pl.Series) -> pl.Series:
    """Equal for all spellings that `same_key` would merge, and quick on a long column."""
    return texts.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\W", "")


def _name(token: str) -> str:
    return token[1:-1].replace('""', '"') if token[0] in '"`' else token


def _is_column(tokens: list[str], at: int) -> bool:
    """A column may share its name with a function, a type or a part of a date."""
    before = [token.lower() for token in tokens[max(at - 2, 0) : at]]
    after = tokens[at + 1] if at + 1 < len(tokens) else ""
    is_type = before[-1:] in (["as"], ["::"]) or after.startswith("'")
    return not (is_type or after == "(" or before == ["extract", "("])
