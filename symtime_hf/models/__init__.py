"""The networks: tensors in, tensors out."""

from transformers import AutoConfig, AutoModel, AutoTokenizer

from .backbone import SymTimeModel
from .configuration import SymTimeConfig
from .pretraining import SymTimeForPreTraining
from .tokenization import SymTimeTokenizer

__all__ = ["SymTimeConfig", "SymTimeForPreTraining", "SymTimeModel", "SymTimeTokenizer"]

AutoConfig.register(SymTimeConfig.model_type, SymTimeConfig)
AutoModel.register(SymTimeConfig, SymTimeModel)
AutoTokenizer.register(SymTimeConfig, tokenizer_class=SymTimeTokenizer)
