"""The networks: tensors in, tensors out. Importing this tells the Auto classes about them."""

from transformers import AutoConfig, AutoModel, AutoModelForTimeSeriesPrediction, AutoTokenizer

from symtime_hf.models.backbone import SymTimeModel
from symtime_hf.models.configuration import QUANTILE_LEVELS, SymTimeConfig, locate
from symtime_hf.models.pretraining.model import SymTimeForPreTraining
from symtime_hf.models.pretraining.tokenization import SymTimeTokenizer
from symtime_hf.models.tasks.anomaly_detection import SymTimeForAnomalyDetection
from symtime_hf.models.tasks.classification import SymTimeForClassification
from symtime_hf.models.tasks.forecasting import SymTimeForForecasting
from symtime_hf.models.tasks.imputation import SymTimeForImputation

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
