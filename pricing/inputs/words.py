"""Turns a field of words into numbers."""

import functools
import math
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from pricing.inputs.fields import Column, Field, as_array, is_series, read_only, refuse
from pricing.kernels.rows import Floats
from pricing.kernels.words import match_words

_SAMPLE_ROWS = 64


def look_up(words: Mapping[str, float], word: object) -> float:
    """In any case, and with any of the usual joins: "Down and out" is "down-out". NaN if it is not there."""
    return (
        words.get(re.sub(r"[\s_&-]+(and[\s_-]+)?", "-", word.strip().lower()), math.nan)
        if isinstance(word, str)
        else math.nan
    )


def word_field(name: str, value: Field, meanings: Mapping[str, float] | Callable[[Any], float], rule: str) -> Column:
    """Maps words to numbers. A function gives NaN for an entry that it does not know."""
    meaning = meanings if callable(meanings) else functools.partial(look_up, meanings)
    if isinstance(value, str):
        number = meanings[value] if not callable(meanings) and value in meanings else meaning(value)
        return refuse(name, rule, value) if math.isnan(number) else number
    words = value if is_series(value) else as_array(name, value)
    numbers = _match_usual_words(words, meaning)
    if numbers is None:
        numbers = _match_any_words(words, meaning)
        if np.isnan(numbers).any():
            refuse(name, rule, value, int(np.isnan(numbers).argmax()))
    return read_only(numbers) if numbers.ndim else float(numbers)


def _match_usual_words(value: Field, meaning: Callable[[Any], float]) -> Floats | None:
    """The fast way, for a NumPy text array whose few spellings all occur in its first rows."""
    if not (type(value) is np.ndarray and value.dtype.kind == "U" and value.size > _SAMPLE_ROWS):
        return None
    text = np.ascontiguousarray(value).reshape(-1)
    words = list(set(text[:_SAMPLE_ROWS].tolist()))
    meanings = np.array([meaning(word) for word in words])
    out = np.empty(value.shape)
    rows, known = [read_only(a.view(np.uint32).reshape(len(a), -1)) for a in (text, np.array(words, text.dtype))]
    return out if match_words(rows, known, meanings, out.reshape(-1)) and not np.isnan(meanings).any() else None


def _match_any_words(values: Any, meaning: Callable[[Any], float]) -> Floats:
    if values.size <= _SAMPLE_ROWS:
        return np.array([meaning(word) for word in np.ravel(values)], np.float64).reshape(values.shape)
    import pandas as pd

    codes, words = pd.factorize(values if is_series(values) else values.reshape(-1), use_na_sentinel=False)
    return np.array([meaning(word) for word in words], dtype=np.float64)[codes].reshape(values.shape)
