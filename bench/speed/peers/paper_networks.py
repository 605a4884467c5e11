"""The paper's ensemble as one TensorFlow graph. Dense time does not depend on the weights, so one ANN's serve all."""

import models
from bench.paper.reproduction import repeated_paper_ann
from bench.speed import workloads
from models.features.recipes import RECIPES


def network(calls: workloads.CallOptions) -> workloads.Call:
    return workloads.price(calls, models.Network(repeated_paper_ann(RECIPES["paper"].members), "tensorflow"))
