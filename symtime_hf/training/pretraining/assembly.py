"""The model that a pre-training run starts from."""

import torch
from transformers import AutoConfig, AutoModel, AutoTokenizer, PreTrainedTokenizerBase

from symtime_hf.models import SymTimeConfig, SymTimeForPreTraining, SymTimeTokenizer
from symtime_hf.models.base import supply_detection_head
from symtime_hf.models.configuration import locate
from symtime_hf.models.pretraining.symbols import COMPACT_WITH_NUMBERS
from symtime_hf.training.pretraining.state import earlier_runs
from symtime_hf.training.recipe import Recipe

_SYMBOL_SIDE = ("symbols.", "contrast.projections.symbols.", "contrast.log_temperature")


def build(recipe: Recipe, init: str | None = None) -> tuple[SymTimeForPreTraining, PreTrainedTokenizerBase]:
    """A model and its symbol tokenizer: new, or from the weights that `init` names."""
    torch.manual_seed(recipe.seed)
    origins = [origin for run in earlier_runs(init) if (origin := run["recipe"]["symbol_model"])]
    if origins[-1:] == [recipe.symbol_model]:  # the weights have trained that symbol encoder further, so keep theirs
        recipe = recipe.updated(symbol_model=None)
    config = SymTimeConfig.of_size(recipe.size)
    weights: dict[str, torch.Tensor] = {}
    tokenizer: PreTrainedTokenizerBase = SymTimeTokenizer(whole_numbers=recipe.symbol_model == "numbers")
    source = locate(recipe.symbol_model) if recipe.symbol_model not in (None, "numbers") else None
    if init is not None:
        config, weights = _load(init)
        if recipe.symbol_model is None:
            tokenizer = AutoTokenizer.from_pretrained(locate(init))
        else:
            weights = {name: value for name, value in weights.items() if not name.startswith(_SYMBOL_SIDE)}

    if recipe.symbol_model == "numbers":
        config.symbol_config = COMPACT_WITH_NUMBERS
    elif source is not None:
        tokenizer = AutoTokenizer.from_pretrained(source, padding_side="right")
        for role in ("pad_token", "mask_token"):  # GPT-2 has neither
            setattr(tokenizer, role, getattr(tokenizer, role) or tokenizer.unk_token)
        if isinstance(AutoConfig.from_pretrained(source), SymTimeConfig):
            other, theirs = _load(source)
            config.symbol_config = other.symbol_config
            weights |= {name: value for name, value in theirs.items() if name.startswith(_SYMBOL_SIDE)}
        else:
            text = AutoModel.from_pretrained(source)
            config.symbol_config = text.config.to_diff_dict()
            weights |= text.state_dict(prefix="symbols.text.")

    config.loss_weights, config.hide_outliers, config.refine = dict(recipe.loss_weights), True, True
    config.context_length, config.history_length = recipe.context_length, recipe.history_length
    if recipe.num_kv_shared_layers is not None:
        config.num_kv_shared_layers = recipe.num_kv_shared_layers
    model = SymTimeForPreTraining(config)
    model.load_state_dict(weights, strict=False)
    if init is None:
        supply_detection_head(model.model)
    model.model.detection_head.requires_grad_(False)  # it has a training of its own
    if recipe.symbol_model == "numbers":
        model.symbols.order_numbers()
    if recipe.freeze_symbols:
        model.symbols.text.requires_grad_(False)
        model.contrast.projections.symbols.requires_grad_(False)
    return model, tokenizer


def _load(name: str) -> tuple[SymTimeConfig, dict[str, torch.Tensor]]:
    model = SymTimeForPreTraining.from_pretrained(name, dtype=torch.float32)
    return model.config, {key: value for key, value in model.state_dict().items() if not key.startswith("momentum.")}
