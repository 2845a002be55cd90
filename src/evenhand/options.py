"""What every command's options share: one definition for flags, keywords and settings files."""

import re
import tomllib
from collections.abc import Mapping
from os import PathLike, fspath
from pathlib import Path, PurePath
from typing import Annotated, Any, Self, get_origin

from cyclopts import Parameter
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import ErrorDetails

from evenhand.encoding import detect_encoding
from evenhand.errors import InputError, reason
from evenhand.phrases import quoted, suggestion

SHARED_KEYS = (
    *("out", "as_json", "fail_on"),
    *("layout", "firm", "logo", "privilege_legend", "independence_statement", "signature"),
)
"""Settings that say where a result goes and how it looks. An audit itself does not read them."""
# A dotted key costs the parser the square of its length.
_LONG_KEY = re.compile(r"""(?<![\w"'.-])(?:[\w"'-]++\.){100}""")
_FILE = re.compile("FILE|PATH")
_OUTPUT_FILES = ("declare", "export_prompts")


Column = Annotated[str | None, Parameter(metavar="COL")]
Columns = Annotated[tuple[str, ...], Parameter(metavar="COL...")]
Values = Annotated[tuple[str, ...], Parameter(metavar="VALUE...")]


class StrictModel(BaseModel):
    """A table of a user's file. A misspelt key is refused, since it would change the audit."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
    )


class Options(StrictModel):
    """A frozen set of options. A field is a flag, a keyword argument and a settings key."""

    @classmethod
    def resolve(cls, given: Mapping[str, Any], settings: str | PathLike[str] | None = None) -> Self:
        """Validate options. Those given outright override those in the settings file."""
        stored = {
            key: value
            for key, value in read_settings(settings).items()
            if key in cls.model_fields or key not in SHARED_KEYS
        }
        for key in stored.keys() - cls.model_fields.keys():
            hint = suggestion(key, [*cls.model_fields, *SHARED_KEYS])
            raise InputError(f"{settings}: {quoted(key)} is not a setting of this command.{hint}")
        for key in given.keys() - cls.model_fields.keys():
            raise InputError(f"{quoted(key)} is not an option.{suggestion(key, cls.model_fields)}")
        chosen = {key: value for key, value in given.items() if value is not None}
        try:
            return cls.model_validate(stored | chosen)
        except ValidationError as error:
            raise InputError(explain(error)) from None

    def writes_texts(self, out: str | None) -> bool:
        """Whether `--out` names a file of texts that the command writes itself, and no report."""
        return False

    def layouts(self) -> tuple[str, ...]:
        """The layouts, besides `full`, that the result will have."""
        return ()

    @classmethod
    def file_fields(cls) -> list[str]:
        """The options whose help calls their value a file or a path."""
        return [
            name
            for name, field in cls.model_fields.items()
            for item in field.metadata
            if isinstance(item, Parameter) and _FILE.search(item.metavar or "")
        ]

    def input_files(self) -> list[str]:
        values = (
            getattr(self, key) or () for key in self.file_fields() if key not in _OUTPUT_FILES
        )
        return [str(name) for v in values for name in (v if isinstance(v, tuple) else [v])]

    @model_validator(mode="before")
    @classmethod
    def _accept_one_for_many(cls, values: Any) -> Any:
        """Let `group="sex"` stand for `group=["sex"]`, and a path or `True` for its text."""
        if not isinstance(values, dict):
            return values
        values = {key: fspath(v) if isinstance(v, PathLike) else v for key, v in values.items()}
        for key, value in values.items():
            field = cls.model_fields.get(key)
            if field is not None and get_origin(field.annotation) is tuple:
                many = [value] if isinstance(value, str | int | float) else value
                if isinstance(many, list | tuple):
                    values[key] = [str(v) if isinstance(v, bool | PurePath) else v for v in many]
        return values


def read_settings(path: str | PathLike[str] | None) -> dict[str, Any]:
    """Read a TOML settings file. Keys are flag names, with dashes or underscores."""
    if path is None:
        return {}
    stored = read_toml(path, "settings")
    aliases = {"json": "as_json", "out_dir": "out"}
    settings: dict[str, Any] = {}
    for written, value in stored.items():
        key = written.replace("-", "_")
        if settings.setdefault(aliases.get(key, key), value) != value:
            raise InputError(f"{path} sets {quoted(written)} twice, under two spellings.")
    return settings


def read_toml(path: str | PathLike[str], kind: str) -> dict[str, Any]:
    """The file's content, not yet validated. `kind` says what the file is, for a message."""
    try:
        data = Path(path).read_bytes()
        # TOML cannot hold a zero byte, so one is a sign of UTF-16 or UTF-32.
        encoding = detect_encoding(data) if b"\0" in data else None
        text = data.decode(encoding or "utf-8-sig")
        if _LONG_KEY.search(text):
            raise RecursionError
        return tomllib.loads(text)
    except RecursionError:
        raise InputError(f"{path} is nested more deeply than the limit of 100 levels.") from None
    except OSError as error:
        raise InputError(f"Cannot read the {kind} file {path}: {reason(error)}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None


def flag(name: str) -> str:
    """The command-line spelling of an option."""
    return "--" + name.replace("_", "-")


def explain(error: ValidationError) -> str:
    """The first validation failure, in terms of the flag at fault."""
    first = error.errors()[0]
    message = first["msg"].removeprefix("Value error, ").rstrip(".")
    if not first["loc"]:
        return f"{message}."
    name = flag(str(first["loc"][0]))
    if first["type"] == "value_error":
        return f"{name}: {message}."
    keys = "".join(f".{part}" for part in first["loc"][1:] if isinstance(part, str))
    return invalid_value(name + keys, first)


def invalid_value(key: str, error: ErrorDetails) -> str:
    """A Pydantic error as a sentence: `key cannot be "value": the reason.`"""
    reason = error["msg"].replace(" after validation", "").rstrip(".")
    return f"{key} cannot be {quoted(error['input'])}: {reason[0].lower()}{reason[1:]}."
