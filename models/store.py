"""Model folders: a versioned manifest, and one `.npz` file of plain arrays for each network."""

import dataclasses
import hashlib
import importlib.metadata
import io
import json
import platform
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from models.architecture import Architecture, Parameters
from models.atomic import write_files
from models.features import FEATURE_MAPS
from models.model import Member, Model
from models.network import Network
from models.recipes import Recipe
from pricing import Market

FORMAT = "piterbarg-bench model"
VERSION = 1
MANIFEST = "manifest.json"

_CHECKS_PER_HEAD = 4
# Of the larger of spot and strike: room for another processor's rounding, and no more.
_CHECK_TOLERANCE = {"float32": 1e-5, "float64": 1e-11}
_MAX_MANIFEST_BYTES = 2**28


class ModelError(ValueError):
    """A model folder cannot be read or written as asked."""


def library_versions(*packages: str) -> dict[str, str]:
    names = ("piterbarg-bench", "numpy", "numba", *packages)
    return {"python": platform.python_version()} | {name: importlib.metadata.version(name) for name in names}


def npz_bytes(arrays: Mapping[str, Any]) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def npz_arrays(data: bytes) -> dict[str, Any]:
    try:
        with np.lib.npyio.NpzFile(io.BytesIO(data), allow_pickle=False) as stored:
            return {name: np.asarray(array) for name, array in stored.items()}
    except Exception:  # damage raises anything from TokenError to NotImplementedError
        raise ValueError("it is not a whole .npz file") from None


def save(model: Model, folder: Path) -> None:
    recipe, files, heads = model.recipe, {}, {}
    for head, members in model.heads.items():
        entries = []
        for index, member in enumerate(members):
            arrays = dict(zip(recipe.architecture.shapes, recipe.architecture.split(member.parameters), strict=True))
            data = files[folder / f"{recipe.member_name(head, index)}.npz"] = npz_bytes(arrays)
            history = {name: value for name, value in vars(member).items() if name != "parameters"}
            entries.append({"sha256": hashlib.sha256(data).hexdigest(), **history})
        heads[head] = entries
    manifest = {
        "format": FORMAT,
        "version": VERSION,
        "recipe": dataclasses.asdict(recipe),
        "domain": FEATURE_MAPS[recipe.features].domain,
        "hash": model.hash,
        "versions": library_versions("scipy", "tensorflow", "keras"),
        "checks": _check_values(model),
        "heads": heads,
    }
    # The manifest goes last: until it is replaced, the folder is still the model that it was.
    write_files(files | {folder / MANIFEST: (json.dumps(manifest, indent=1, allow_nan=False) + "\n").encode()})


def read(folder: Path, backend: str = "numba") -> Network:
    """Loads and verifies a folder. Nothing in it is run or unpickled."""
    if not (folder / MANIFEST).is_file():
        raise ModelError(f"{folder} has no {MANIFEST}: it is not a model, or its training has not finished")
    try:
        manifest = _read_manifest(folder / MANIFEST)
        model = _read_model(folder, manifest)
        build = FEATURE_MAPS[model.recipe.features].build
        checks = [
            (*build(check["trade"] | check["market"]), np.array(check["price"], float)) for check in manifest["checks"]
        ]
        if len(checks) != len(model.heads):
            raise ValueError("its check values are missing")
    except ModelError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError, OSError, RecursionError) as error:
        cause = f"{MANIFEST} lacks {error}" if isinstance(error, KeyError) else error
        raise ModelError(f"the model in {folder} is damaged: {cause}") from None
    network = Network(model, backend)
    for trade, market, expected in checks:
        allowed = _CHECK_TOLERANCE[model.recipe.architecture.dtype] * np.maximum(trade.strike, market.spot)
        found = network.price(trade, market).price
        if np.shape(found) != expected.shape or not np.all(np.abs(found - expected) <= allowed):
            raise ModelError(f"the model in {folder} does not reproduce the check prices in its {MANIFEST}")
    return network


def _read_manifest(path: Path) -> dict[str, Any]:
    if path.stat().st_size > _MAX_MANIFEST_BYTES:
        raise ValueError(f"{MANIFEST} is larger than any that we write")
    try:
        manifest = json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{MANIFEST} is not whole JSON ({error})") from None
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise ModelError(f"{path} is not the manifest of a piterbarg-bench model")
    if manifest["version"] > VERSION:
        raise ModelError(
            f"the model in {path.parent} has format version {manifest['version']}, newer than "
            f"the {VERSION} that this release reads; upgrade piterbarg-bench"
        )
    return manifest


def _read_model(folder: Path, manifest: dict[str, Any]) -> Model:
    recipe = Recipe.from_json(manifest["recipe"])
    if recipe.features not in FEATURE_MAPS:
        raise ModelError(
            f"the model in {folder} needs the unknown features {recipe.features!r}; upgrade piterbarg-bench"
        )
    feature_map = FEATURE_MAPS[recipe.features]
    if manifest["domain"] != feature_map.domain or recipe.architecture.inputs != feature_map.inputs:
        raise ValueError(f"its domain is not that of the {recipe.features} features")
    heads: dict[str, list[Member]] = {}
    for head in feature_map.heads:
        heads[head] = []
        if len(manifest["heads"][head]) != recipe.members:
            raise ValueError(f"{MANIFEST} does not list {recipe.members} members")
        for index, entry in enumerate(manifest["heads"][head]):
            history = dict(entry)
            path = folder / f"{recipe.member_name(head, index)}.npz"
            heads[head].append(Member(_read_weights(path, history.pop("sha256"), recipe.architecture), **history))
    model = Model(recipe, heads)
    if model.hash != manifest["hash"]:
        raise ValueError("its weights do not match its hash")
    return model


def _read_weights(path: Path, sha256: str, architecture: Architecture) -> Parameters:
    if not path.is_file():
        raise ValueError(f"{path.name} is missing")
    too_large = path.stat().st_size > 8 * sum(architecture.sizes) + 2**16
    if too_large or hashlib.sha256(data := path.read_bytes()).hexdigest() != sha256:
        raise ValueError(f"{path.name} is truncated or altered")
    arrays = npz_arrays(data)
    if {name: array.shape for name, array in arrays.items()} != architecture.shapes:
        raise ValueError(f"{path.name} does not have the shapes that {MANIFEST} states")
    return architecture.join([arrays[name] for name in architecture.shapes])


def _check_values(model: Model) -> list[dict[str, Any]]:
    """Whole trades with their prices, so that a changed feature map is caught as well as changed weights."""
    network, checks = Network(model), []
    for head in model.heads:
        fields = network.feature_map.sample(head, _CHECKS_PER_HEAD, seed=1)
        listed = {name: np.asarray(value).tolist() for name, value in fields.items()}
        market = {name: listed.pop(name) for name in Market.FIELDS if name in listed}
        prices = network.price(*network.feature_map.build(fields)).price
        checks.append({"trade": listed, "market": market, "price": prices.tolist()})
    return checks
