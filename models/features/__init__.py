"""The catalogue of feature maps."""

from models.features.base import FeatureMap
from models.features.compact import CompactMap
from models.features.paper import PaperMap

FEATURE_MAPS: dict[str, FeatureMap] = {"compact": CompactMap(), "paper": PaperMap()}
