"""Looks up a column of words, which NumPy does more slowly than we price the rows."""

import numpy as np
from numpy.typing import NDArray

from pricing.kernels.compiler import kernel
from pricing.kernels.rows import Floats


@kernel
def match_words(text: NDArray[np.uint32], words: NDArray[np.uint32], meanings: Floats, out: Floats) -> bool:
    """Gives each row of code points the meaning of the word it equals. False if some row equals none."""
    for row in range(len(text)):
        found = -1
        for word in range(len(words)):
            difference = 0
            for position in range(text.shape[1]):
                difference |= text[row, position] ^ words[word, position]
            found = word if difference == 0 else found
        if found < 0:
            return False
        out[row] = meanings[found]
    return True
