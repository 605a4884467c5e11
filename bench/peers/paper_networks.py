"""The paper's ensemble as one TensorFlow graph. Dense time does not depend on the weights, so one ANN's serve all."""

import dataclasses

import models
from bench import workloads
from models.recipes import RECIPES


def network(calls: workloads.Calls) -> workloads.Call:
    single, members = models.load("paper-ann").model, RECIPES["paper"].members
    heads = {head: networks * members for head, networks in single.heads.items()}
    ensemble = models.Model(dataclasses.replace(single.recipe, members=members), heads)
    return workloads.price(calls, models.Network(ensemble, "tensorflow"))
