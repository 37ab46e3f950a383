"""The networks: tensors in, tensors out. Importing this tells the Auto classes about them."""

from transformers import AutoConfig, AutoModel, AutoModelForTimeSeriesPrediction, AutoTokenizer

from .anomalies import SymTimeForAnomalyDetection
from .backbone import SymTimeModel
from .classification import SymTimeForClassification
from .configuration import QUANTILE_LEVELS, SymTimeConfig, locate
from .forecasting import SymTimeForForecasting
from .imputation import SymTimeForImputation
from .pretraining import SymTimeForPreTraining
from .tokenization import SymTimeTokenizer

__all__ = [
    "QUANTILE_LEVELS",
    "SymTimeConfig",
    "SymTimeForAnomalyDetection",
    "SymTimeForClassification",
    "SymTimeForForecasting",
    "SymTimeForImputation",
    "SymTimeForPreTraining",
    "SymTimeModel",
    "SymTimeTokenizer",
    "locate",
]

AutoConfig.register(SymTimeConfig.model_type, SymTimeConfig)
AutoModel.register(SymTimeConfig, SymTimeModel)
AutoModelForTimeSeriesPrediction.register(SymTimeConfig, SymTimeForForecasting)
AutoTokenizer.register(SymTimeConfig, tokenizer_class=SymTimeTokenizer)
