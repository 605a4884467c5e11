"""Normal draws from Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011) and Box-Muller.

A draw is a function of its seed, stream and position alone, so any thread can make any of them.
"""

import math

import numpy as np

from pricing.kernels.compiler import inline, stage
from pricing.kernels.elementary import path_log, path_sin_cos_pi
from pricing.kernels.intrinsics import from_bits, on_stack, to_bits
from pricing.kernels.rows import Block, lanes

DRAWS = 512  # normals in a block
LANE = DRAWS + 8  # lanes a whole page apart would all compete for the same few places in the cache
NORMALS = lanes("z", length=DRAWS)

Word = np.uint64  # 32 bits in a 64-bit lane, where one instruction gives a product's two halves
_LOW = Word(0xFFFFFFFF)
_HALF = Word(32)
_MULTIPLIERS = (Word(0xD2511F53), Word(0xCD9E8D57))
_KEY_STEPS = (Word(0x9E3779B9), Word(0xBB67AE85))

_RANDOM_BITS = lanes("bits", length=DRAWS // 2, dtype=np.uint64)


@inline
def philox(c0: Word, c1: Word, c2: Word, c3: Word, k0: Word, k1: Word) -> tuple[Word, Word, Word, Word]:
    for _ in range(10):
        first, second = (c0 & _LOW) * _MULTIPLIERS[0], (c2 & _LOW) * _MULTIPLIERS[1]
        # The upper halves carry rubbish, which the next multiplication ignores.
        c0, c1, c2, c3 = (second >> _HALF) ^ c1 ^ k0, second, (first >> _HALF) ^ c3 ^ k1, first
        k0, k1 = k0 + _KEY_STEPS[0], k1 + _KEY_STEPS[1]
    return c0 & _LOW, c1 & _LOW, c2 & _LOW, c3 & _LOW


@inline
def _radius(bits: Word) -> float:
    """From the top 40 bits, which reach 7.5 standard deviations."""
    uniform = from_bits((bits >> Word(24) << Word(12)) | to_bits(1.0)) - (1.0 - 2.0**-41)
    return math.sqrt(-2.0 * path_log(uniform))


@inline
def _direction(bits: Word) -> tuple[float, float]:
    """From the low 24 bits: 23 pick a point on a half circle, and one picks the half."""
    half_turns = from_bits((bits << Word(41) >> Word(12)) | to_bits(1.0)) - (1.5 - 2.0**-24)
    sine, cosine = path_sin_cos_pi(half_turns)
    return sine, from_bits(to_bits(cosine) ^ (bits >> Word(23) << Word(63)))


@stage
def draw_normals(seed: Word, stream: Word, first: int, count: int, out: Block) -> None:
    """Fills `out.z` with at least `count` normals. `first`, a multiple of DRAWS, places the block."""
    random = on_stack(_RANDOM_BITS)
    calls = (count + 3) // 4
    for i in range(calls):
        counter = Word(first // 4 + i)
        words = philox(counter, counter >> _HALF, stream, stream >> _HALF, seed, seed >> _HALF)
        random.bits[i] = (words[0] << _HALF) | words[1]
        random.bits[Word(calls + i)] = (words[2] << _HALF) | words[3]
    for i in range(2 * calls):
        radius = _radius(random.bits[i])
        sine, cosine = _direction(random.bits[i])
        out.z[i], out.z[Word(2 * calls + i)] = radius * sine, radius * cosine
