"""What every experiment file shares: the base of its schema, the types of its values, and its reader."""

import difflib
import itertools
import re
from collections.abc import Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Annotated, Any

import pydantic
import yaml
from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_validator

from ..errors import InputError

Source = str | PathLike | Mapping[str, Any]
"""An experiment: a YAML file, or the same keys and values in a dict."""

MAX_BYTES = 100_000
_MOST_ALIASES = 20
_DECIMAL_COMMA = re.compile(r"\d,\d")


def _ordered(pair: tuple[float, float]) -> tuple[float, float]:
    if not pair[0] < pair[1]:
        raise ValueError("must be [low, high], with low under high")
    return pair


def folder_of(info: ValidationInfo) -> Path:
    """The folder of the experiment that is being read."""
    return (info.context or {}).get("folder", Path.cwd())


def _beside_file(path: Path, info: ValidationInfo) -> Path:
    return folder_of(info) / path.expanduser()


def one_of(choices: Any) -> BeforeValidator:
    def check(value: Any) -> str:
        if str(value).lower() not in choices:
            raise ValueError(f"{value!r} is not one of {', '.join(choices)}")
        return str(value).lower()

    return BeforeValidator(check)


def _column_names(given: Any) -> list[str]:
    """``NAME`` or ``FIRST=SECOND`` for each column, from text with commas, a list of such texts, or a dict."""
    if isinstance(given, Mapping):
        return [f"{first}={second}" for first, second in given.items()]
    texts = [given] if isinstance(given, str) else given
    return [name.strip() for text in texts for name in str(text).split(",") if name.strip()]


ColumnNames = Annotated[tuple[str, ...], BeforeValidator(_column_names)]
Positive = Annotated[float, Field(gt=0)]
Range = Annotated[tuple[float, float], AfterValidator(_ordered)]
PositiveRange = Annotated[tuple[Positive, Positive], AfterValidator(_ordered)]
File = Annotated[Path, AfterValidator(_beside_file)]
Count = Annotated[int, BeforeValidator(lambda value: float(value) if isinstance(value, str) else value)]


def unknown_key(key: Any, allowed: Any) -> str:
    """The message for a key that is not allowed."""
    close = difflib.get_close_matches(str(key).lower(), allowed, 1)
    hint = f" (did you mean {close[0]!r}?)" if close else ""
    return f"unknown key {key!r}{hint}; allowed: {', '.join(allowed)}"


def check_keys(given: Any, allowed: Any) -> None:
    for key in given:
        if key not in allowed:
            raise ValueError(unknown_key(key, allowed))


class Schema(pydantic.BaseModel, frozen=True, allow_inf_nan=False):
    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if isinstance(data, cls):
            return data
        if not isinstance(data, Mapping):
            raise ValueError(f"must hold keys and values; allowed keys: {', '.join(cls.model_fields)}")
        check_keys(data, cls.model_fields)
        return {key: value for key, value in data.items() if value is not None}

    def files(self) -> Iterator[tuple[str, Path]]:
        """Every path in the section, with its dotted key."""
        yield from _files("", self)


def _files(key: str, value: Any) -> Iterator[tuple[str, Path]]:
    if isinstance(value, Path):
        yield key, value
    elif isinstance(value, Schema | dict | list | tuple):
        for name, item in enumerate(value) if isinstance(value, list | tuple) else dict(value).items():
            yield from _files(f"{key}.{name}".lstrip("."), item)


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, where YAML would keep the last in silence, and aliases that could multiply."""

    _aliases = 0

    def fetch_alias(self) -> None:
        self._aliases += 1
        if self._aliases > _MOST_ALIASES:
            raise yaml.MarkedYAMLError(problem=f"over {_MOST_ALIASES} aliases", problem_mark=self.get_mark())
        super().fetch_alias()

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"the key {key.value!r} is given twice", problem_mark=key.start_mark
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)

    def construct_sequence(self, node: yaml.SequenceNode, deep: bool = False) -> list:
        """In ``[0,5, 1]``, a comma with no space beside others with one is probably a decimal mark."""
        pairs = [(a, b) for a, b in itertools.pairwise(node.value) if node.flow_style]
        tight = [(a, b) for a, b in pairs if b.start_mark.index == a.end_mark.index + 1]
        for a, b in tight if len(tight) < len(pairs) else ():
            if re.fullmatch(r"-?\d+,\d+", text := f"{a.value},{b.value}"):
                raise yaml.MarkedYAMLError(
                    problem=f"{text} could be one number or two; decimals are written with a point, "
                    "and a space follows the comma between numbers",
                    problem_mark=a.start_mark,
                )
        return super().construct_sequence(node, deep)

    def construct_number(self, node: yaml.ScalarNode) -> Any:
        """YAML would read 010 as 8 and 1:4 as 64. They stay text, which the schema converts or refuses."""
        if re.search(r"^[-+]?0\d|:", node.value):
            return node.value
        return yaml.SafeLoader.yaml_constructors[node.tag](self, node)


for _tag in ("int", "float"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.construct_number)


def load[S: Schema](given: Source, schema: type[S]) -> S:
    """Read and check an experiment. Paths in a file are relative to its folder, and others to the working one."""
    if isinstance(given, Mapping):
        return validate(given, schema, Path.cwd(), "")
    return validate(read_yaml(path := Path(given)), schema, path.absolute().parent, f"{path}: ")


def title(given: Source) -> str:
    """An experiment's name, for its report and its default folder."""
    return "experiment" if isinstance(given, Mapping) else Path(given).stem


def read_yaml(path: Path) -> Any:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over {MAX_BYTES:,} bytes, so it is not an experiment file")
        return yaml.load(content := path.read_bytes(), _Loader)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except yaml.MarkedYAMLError as error:
        problem = "indent with spaces, not tabs" if "'\\t'" in str(error.problem) else error.problem
        if "\N{NO-BREAK SPACE}".encode() in content:
            problem = f"{problem}; replace the file's no-break spaces with plain ones"
        raise InputError(
            f"{path}, line {error.problem_mark.line + 1 if error.problem_mark else 1}: {problem}"
        ) from error
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path} is not YAML in UTF-8") from error


def validate[S: Schema](data: Any, schema: type[S], folder: Path, where: str) -> S:
    """Check settings, naming the first key at fault after ``where``. Paths are relative to ``folder``."""
    try:
        return schema.model_validate(data, context={"folder": folder})
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        key = ".".join(str(part) for part in first["loc"] if isinstance(part, str))
        message = first["msg"].removeprefix("Value error, ").replace("Input should", "should")
        if first["type"] == "missing":
            message = "needs two numbers" if isinstance(first["loc"][-1], int) else "is required"
        if first["type"] == "too_long" or (
            isinstance(first["input"], str) and _DECIMAL_COMMA.search(first["input"])
        ):
            message += "; decimals are written with a point"
        raise InputError(f"{where}{key}{': ' if key else ''}{message}") from error
