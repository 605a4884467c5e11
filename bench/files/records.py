"""Typed records as JSON, and the machine that made them."""

import datetime
import os
import platform
from typing import Any

import llvmlite.binding
import msgspec
import numba

from models.store import library_versions

_VECTORS = {"+avx512f": "AVX-512", "+avx2": "AVX2", "+neon": "NEON"}


def as_json(record: Any) -> bytes:
    """NumPy's arrays and numbers become plain ones, and what is not finite becomes null."""
    return msgspec.json.format(msgspec.json.encode(record, enc_hook=lambda value: value.tolist()), indent=1) + b"\n"


class Environment(msgspec.Struct):
    date: str
    processor: str
    vectors: str
    cores: int | None
    threads: int
    system: str
    versions: dict[str, str]

    @classmethod
    def here(cls) -> "Environment":
        features = numba.config.CPU_FEATURES or llvmlite.binding.get_host_cpu_features().flatten()
        return cls(
            date=datetime.date.today().isoformat(),
            processor=llvmlite.binding.get_host_cpu_name(),
            vectors=next((name for flag, name in _VECTORS.items() if flag in features), "no wide vectors"),
            cores=os.cpu_count(),
            threads=numba.config.NUMBA_NUM_THREADS,
            system=f"{platform.system()} {platform.machine()}",
            versions=library_versions("scipy", "pandas", "tensorflow", "keras"),
        )
