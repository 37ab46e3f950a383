"""The compact symbol encoder's tokenizer."""

from typing import Any

from tokenizers import Regex, Tokenizer, models, pre_tokenizers, processors
from transformers import PreTrainedTokenizerFast

_SPECIAL = {"pad_token": "[PAD]", "unk_token": "[UNK]", "cls_token": "[CLS]", "mask_token": "[MASK]"}
_WORDS = "+ - * / **2 **3 ( ) . ; inv abs sqrt sin cos tan arctan log exp"
VOCABULARY = (*_SPECIAL.values(), *_WORDS.split(), *"0123456789", *(f"x_{i}" for i in range(1, 7)))


class SymTimeTokenizer(PreTrainedTokenizerFast):
    """Splits formulas into operators, variables and single digits, after a [CLS]. `;` separates formulas."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if not args and not kwargs.keys() & {"tokenizer_object", "tokenizer_file"}:
            tokenizer = Tokenizer(models.WordLevel({word: i for i, word in enumerate(VOCABULARY)}, "[UNK]"))
            pieces = Regex(r"x_\d+|\*\*\d|[a-z]+|\S")
            tokenizer.pre_tokenizer = pre_tokenizers.Split(pieces, "removed", invert=True)
            tokenizer.post_processor = processors.TemplateProcessing(
                single="[CLS] $A", special_tokens=[("[CLS]", VOCABULARY.index("[CLS]"))]
            )
            kwargs = {"tokenizer_object": tokenizer, "model_max_length": 512, **_SPECIAL, **kwargs}
        super().__init__(*args, **kwargs)
