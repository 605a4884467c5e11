import re

import mpmath as mp
import numba
import numpy as np
import pytest

from pricing.kernels import black, elementary, philox
from pricing.kernels.intrinsics import on_stack
from pricing.kernels.rows import ROWS, derive_terms

RNG = np.random.default_rng(0)


def worst(function, reference, points, ulps=False):
    compiled = numba.njit(lambda x: function(x))
    with mp.workdps(40):
        pairs = [(compiled(x), reference(mp.mpf(x))) for x in points]
        return max(abs(found - exact) / (np.spacing(abs(float(exact))) if ulps else 1) for found, exact in pairs)


def test_exp_in_ulps():
    assert worst(elementary.exp, mp.exp, RNG.uniform(-700, 700, 2000), ulps=True) < 1.5


def test_log_in_ulps():
    log = numba.njit(lambda x: elementary.log_ratio(x, 3.0))
    points = np.append(10 ** RNG.uniform(-300, 300, 1000), 3 + RNG.uniform(-1, 1, 1000) ** 9)
    assert worst(log, lambda x: mp.log(x / 3), points[points != 3], ulps=True) < 3


def test_normal_tail_in_ulps():
    mills = numba.njit(lambda a: black.mills_and_gap(a, a + 1.0, 1.0, False)[0])
    assert worst(mills, lambda a: mp.ncdf(-a) * mp.exp(a * a / 2), RNG.uniform(-0.125, 2, 1000), ulps=True) < 8


def test_tanh():
    assert worst(elementary.tanh, mp.tanh, np.append(RNG.uniform(-4, 4, 2000), [-1e300, 0, 30])) < 1e-15


def test_path_functions_are_finer_than_any_simulation():
    assert worst(elementary.path_log, mp.log, RNG.uniform(0, 1, 500)) < 1e-9
    assert worst(elementary.path_exp2, lambda x: 2**x, RNG.uniform(-3, 1, 500)) < 1e-9
    tails = 2 ** RNG.uniform(-33, -1, 500)
    quantiles = worst(
        elementary.path_normal_quantile, lambda u: mp.sqrt(2) * mp.erfinv(2 * u - 1), [*tails, *1 - tails]
    )
    assert quantiles < 1e-9
    for part, reference in enumerate((mp.sinpi, mp.cospi)):
        function = numba.njit(lambda u, part=part: elementary.path_sin_cos_pi(u)[part])
        assert worst(function, reference, RNG.uniform(-0.5, 0.5, 500)) < 1e-9


# The known answers that Salmon, Moraes, Dror and Shaw publish with Random123.
@pytest.mark.parametrize(
    ("counter_and_key", "expected"),
    [
        ("0 0 0 0 0 0", "6627e8d5 e169c58d bc57ac4c 9b00dbd8"),
        ("ffffffff " * 6, "408f276d 41c83b0e a20bc7c6 6d5451fd"),
        ("243f6a88 85a308d3 13198a2e 03707344 a4093822 299f31d0", "d16cfe09 94fdcceb 5001e420 24126ea1"),
    ],
)
def test_philox_known_answers(counter_and_key, expected):
    words = tuple(np.uint64(int(word, 16)) for word in counter_and_key.split())
    assert " ".join(f"{word:08x}" for word in numba.njit(lambda w: philox.philox(*w))(words)) == expected


@pytest.mark.parametrize(("hot", "loops"), [(derive_terms, 2), (black.black_block, 3), (philox.draw_normals, 1)])
def test_every_loop_of_arithmetic_vectorises(hot, loops):
    @numba.njit
    def blocks(count):
        rows, work, normals = on_stack(ROWS), on_stack(black.WORK), on_stack(philox.NORMALS)
        derive_terms(count, rows)
        black.black_block(count, rows, work)
        philox.draw_normals(np.uint64(0), np.uint64(0), 0, count, normals)

    blocks(0)
    code = hot.inspect_llvm(next(types for types in hot.signatures if "Literal[int](1)" not in str(types)))
    body = re.search(r"^define .*?^}", code, re.DOTALL | re.MULTILINE)[0]
    # A wide processor also gets a narrower copy of each loop, for the remainder; its name is another.
    assert len(re.findall(r"^vector\.body\d*:(?:.+\n)*?.*x double> @llvm\.fma", body, re.MULTILINE)) == loops
