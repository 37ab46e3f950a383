"""The compact symbol encoder's tokenizer."""

from typing import Any

from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, processors
from transformers import PreTrainedTokenizerFast

_SPECIAL = {"pad_token": "[PAD]", "unk_token": "[UNK]", "cls_token": "[CLS]", "mask_token": "[MASK]"}
_WORDS = "+ - * / **2 **3 ( ) . ; inv abs sqrt sin cos tan arctan log exp"
_SYMBOLS = (*_SPECIAL.values(), *_WORDS.split())
_VARIABLES = tuple(f"x_{i}" for i in range(1, 7))
VOCABULARY = (*_SYMBOLS, *"0123456789", *_VARIABLES)

# Every constant of the presets, cut to two significant digits.
_SIZES = sorted({digits / 10**places for digits in range(1, 100) for places in range(4)})
NUMBERS = (0.0, *_SIZES, *(-size for size in _SIZES))
NUMBER_VOCABULARY = (*_SYMBOLS, *_VARIABLES, *(f"{number:g}" for number in NUMBERS))
_NUMBER_RULES = (
    (r"(?<=[1-9]\d)\.\d+|(?<=[1-9]\.\d)\d+|(?<=\.[1-9]\d)\d+|(?<=\.\d{3})\d+", ""),  # further digits
    (r"\.0+(?!\d)|(?<=\.\d)0+(?!\d)|(?<=\.\d\d)0(?!\d)", ""),  # the zeros that this leaves at the end
    (r"\+ (?=\d)", ""),
    (r"- (?=\d)", "-"),
)


class SymTimeTokenizer(PreTrainedTokenizerFast):
    """Splits formulas into operators, variables and single digits, after a [CLS]. `;` separates formulas.

    With `whole_numbers`, a constant below 100 is one token with its sign, cut to two significant digits.
    """

    def __init__(self, *args: Any, whole_numbers: bool = False, **kwargs: Any) -> None:
        if not args and not kwargs.keys() & {"tokenizer_object", "tokenizer_file"}:
            kwargs.pop("vocab", None)  # loading passes it, and saving would write it out a second time
            words = NUMBER_VOCABULARY if whole_numbers else VOCABULARY
            tokenizer = Tokenizer(models.WordLevel({word: i for i, word in enumerate(words)}, "[UNK]"))
            pieces = r"x_\d+|\*\*\d|[a-z]+|" + (r"-?[\d.]+|\S" if whole_numbers else r"\S")
            if whole_numbers:
                rules = [normalizers.Replace(Regex(pattern), text) for pattern, text in _NUMBER_RULES]
                tokenizer.normalizer = normalizers.Sequence(rules)
            tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(pieces), "removed", invert=True)
            tokenizer.post_processor = processors.TemplateProcessing(
                single="[CLS] $A", special_tokens=[("[CLS]", words.index("[CLS]"))]
            )
            kwargs = {"tokenizer_object": tokenizer, "model_max_length": 512, **_SPECIAL, **kwargs}
        super().__init__(*args, whole_numbers=whole_numbers, **kwargs)  # saved, as loading builds the rules anew
