"""The catalogue of feature maps."""

from models.features.asian import AsianMap
from models.features.base import FeatureMap
from models.features.compact import CompactMap
from models.features.paper import PaperMap
from models.features.threshold import ThresholdMap

FEATURE_MAPS: dict[str, FeatureMap] = {
    "compact": CompactMap(),
    "paper": PaperMap(),
    "asian": AsianMap(),
    "threshold": ThresholdMap(),
}
