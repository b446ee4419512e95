"""Fitted estimators as JSON and plain arrays in one .npz file. Loading runs no code from the file."""

import json
import zipfile
import zlib
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from ..errors import InputError
from ..io.files import FORMAT, check_format, replacing
from ..learning import classifier, novelty, regressions, trees
from . import wnd

_KINDS = {
    kind.__name__: kind
    for module in (classifier, novelty, regressions, trees, wnd)
    for kind in (Pipeline, *vars(module).values())
    if isinstance(kind, type) and issubclass(kind, BaseEstimator)
}
"""The only classes that a file can hold: those that the methods are made of."""


def _encode(value: Any, arrays: dict[str, NDArray]) -> Any:
    if isinstance(value, np.ndarray):
        arrays[name := f"array{len(arrays)}"] = value
        return {"array": name}
    if isinstance(value, lightgbm.Booster):
        return {"trees": value.model_to_string()}
    if isinstance(value, BaseEstimator):
        return {"estimator": _KINDS[type(value).__name__].__name__, "state": _encode(vars(value), arrays)}
    if isinstance(value, dict):
        return {"items": {key: _encode(item, arrays) for key, item in value.items()}}
    if isinstance(value, list | tuple):
        return [_encode(item, arrays) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _decode(value: Any, arrays: Any) -> Any:
    match value:
        case {"array": name}:
            return arrays[name]
        case {"trees": text}:
            return lightgbm.Booster(model_str=text)
        case {"estimator": kind, "state": state}:
            estimator: BaseEstimator = object.__new__(_KINDS[kind])
            vars(estimator).update(_decode(state, arrays))
            return estimator
        case {"items": items}:
            return {key: _decode(item, arrays) for key, item in items.items()}
        case list():
            return [_decode(item, arrays) for item in value]
    return value


def save(content: dict[str, Any], path: Path) -> None:
    arrays: dict[str, Any] = {}
    manifest = json.dumps({"format": FORMAT, "content": _encode(content, arrays)})
    with replacing(path) as partial:
        np.savez_compressed(partial, manifest=np.frombuffer(manifest.encode(), np.uint8), **arrays)


def load(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            manifest = json.loads(arrays["manifest"].tobytes())
            check_format(manifest["format"], path)
            return _decode(manifest["content"], arrays)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"cannot read the model {path}: {error.strerror or error}") from error
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is damaged, or is not a model that simfit classify wrote") from error
