"""The networks: tensors in, tensors out. Importing this tells the Auto classes about them."""

from transformers import AutoConfig, AutoModel, AutoModelForTimeSeriesPrediction, AutoTokenizer

from symtime_hf.anomaly_kinds import ANOMALY_KINDS
from symtime_hf.models.backbone import SymTimeModel, SymTimeModelOutput
from symtime_hf.models.configuration import QUANTILE_LEVELS, SymTimeConfig, locate
from symtime_hf.models.pretraining.model import SymTimeForPreTraining, SymTimeForPreTrainingOutput
from symtime_hf.models.pretraining.tokenization import SymTimeTokenizer
from symtime_hf.models.tasks.anomaly_detection import SymTimeForAnomalyDetection, SymTimeForAnomalyDetectionOutput
from symtime_hf.models.tasks.classification import SymTimeForClassification, SymTimeForClassificationOutput
from symtime_hf.models.tasks.forecasting import SymTimeForForecasting, SymTimeForForecastingOutput
from symtime_hf.models.tasks.imputation import SymTimeForImputation, SymTimeForImputationOutput

__all__ = [
    "ANOMALY_KINDS",
    "QUANTILE_LEVELS",
    "SymTimeConfig",
    "SymTimeForAnomalyDetection",
    "SymTimeForAnomalyDetectionOutput",
    "SymTimeForClassification",
    "SymTimeForClassificationOutput",
    "SymTimeForForecasting",
    "SymTimeForForecastingOutput",
    "SymTimeForImputation",
    "SymTimeForImputationOutput",
    "SymTimeForPreTraining",
    "SymTimeForPreTrainingOutput",
    "SymTimeModel",
    "SymTimeModelOutput",
    "SymTimeTokenizer",
    "locate",
]

AutoConfig.register(SymTimeConfig.model_type, SymTimeConfig)
AutoModel.register(SymTimeConfig, SymTimeModel)
AutoModelForTimeSeriesPrediction.register(SymTimeConfig, SymTimeForForecasting)
AutoTokenizer.register(SymTimeConfig, tokenizer_class=SymTimeTokenizer)
