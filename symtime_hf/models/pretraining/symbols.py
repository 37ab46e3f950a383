"""The symbol encoder, and the contrast that ties it to the series encoder."""

import math

import torch
from torch import Tensor, distributed, nn
from torch.nn import functional as F
from transformers import AutoConfig, AutoModel, initialization

from symtime_hf.models.backbone import WindowEmbedding
from symtime_hf.models.base import SymTimePreTrainedModel
from symtime_hf.models.configuration import SymTimeConfig
from symtime_hf.models.devices import without_autocast
from symtime_hf.models.layers.encoder import SymTimeEncoder
from symtime_hf.models.pretraining.losses import Total, contrast_loss, distillation_loss
from symtime_hf.models.pretraining.tokenization import NUMBER_VOCABULARY, NUMBERS, VOCABULARY

COMPACT = {
    "model_type": "distilbert",
    "vocab_size": len(VOCABULARY),
    "n_layers": 3,
    "n_heads": 4,
    "dim": 128,
    "hidden_dim": 384,
    "dropout": 0.0,
    "attention_dropout": 0.0,
}
COMPACT_WITH_NUMBERS = COMPACT | {"vocab_size": len(NUMBER_VOCABULARY), "n_layers": 4}
_ROWS_TOGETHER = 48  # formulas of like length are encoded in groups, so that little of the work is padding


class SymbolEncoder(nn.Module):
    """Any `transformers` text encoder, with a head that predicts masked symbols."""

    def __init__(self, config: SymTimeConfig) -> None:
        super().__init__()
        text_config = AutoConfig.for_model(**(config.symbol_config or COMPACT))
        self.text = AutoModel.from_config(text_config, attn_implementation="eager")
        self.width = text_config.hidden_size
        self.transform = nn.Linear(self.width, self.width)
        self.reads_left_to_right = text_config.model_type == "gpt2"

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> tuple[Tensor, Tensor]:
        """Each token's state, and the formula's: that of [CLS], or of the last token where only it sees all."""
        lengths, parts = attention_mask.sum(1), []
        order = lengths.argsort()
        for rows in order.split(_ROWS_TOGETHER if order.is_cpu else len(order)):
            longest = int(lengths[rows[-1]])
            part = self.text(input_ids=input_ids[rows, :longest], attention_mask=attention_mask[rows, :longest])
            parts.append(F.pad(part.last_hidden_state, (0, 0, 0, input_ids.shape[1] - longest)))
        hidden = torch.cat(parts)[order.argsort()]
        return hidden, hidden[torch.arange(len(hidden)), (lengths - 1) * self.reads_left_to_right]

    @torch.no_grad()
    def order_numbers(self) -> None:
        """Start the embeddings of `NUMBERS` on a smooth curve, so that what is learnt of one serves its neighbours."""
        value = torch.tensor(NUMBERS)
        size = (value.abs() + 1e-3).log()
        traits = [value**0, value.sign(), size / 1.5, value.asinh(), value.tanh(), (value / 3).tanh()]
        traits += [(2 * size).sin() / 2, (2 * size).cos() / 2]
        table = self.text.get_input_embeddings().weight.normal_(0, 0.3)
        table[-len(value) :] = torch.stack(traits, 1) @ torch.randn(len(traits), self.width) * 0.13

    def logits(self, hidden: Tensor) -> Tensor:
        hidden = F.layer_norm(F.gelu(self.transform(hidden)), (self.width,))
        return F.linear(hidden, self.text.get_input_embeddings().weight)


class Projections(nn.Module):
    """g_t and g_s of section 3.2."""

    def __init__(self, config: SymTimeConfig, symbol_width: int) -> None:
        super().__init__()
        self.series = nn.Linear(config.hidden_size, config.projection_dim, bias=False)
        self.symbols = nn.Linear(symbol_width, config.projection_dim, bias=False)

    def forward(self, series: Tensor, symbols: Tensor) -> Tensor:
        """(2, batch, projection) unit vectors: the series', then the formulas'."""
        return F.normalize(torch.stack([self.series(series), self.symbols(symbols)]).float(), dim=-1)


class Momentum(nn.Module):
    """Slow copies of both encoders, and a queue of what they said of earlier batches. Only training needs them."""

    queue: Tensor
    seen: Tensor

    def __init__(self, config: SymTimeConfig) -> None:
        super().__init__()
        self.keep = config.momentum
        self.embedding = WindowEmbedding(config)
        self.encoder = SymTimeEncoder(config)
        self.symbols = SymbolEncoder(config)
        self.projections = Projections(config, self.symbols.width)
        self.register_buffer("queue", torch.zeros(2, config.queue_size, config.projection_dim))
        self.register_buffer("seen", torch.zeros((), dtype=torch.long))
        self.requires_grad_(False)

    def train(self, mode: bool = True) -> "Momentum":
        return super().train(False)  # targets have no dropout

    @torch.no_grad()
    def follow(self, *leaders: nn.Module) -> None:
        """Move toward the encoders; copy them if nothing was seen yet, as after loading released weights."""
        pace = 1 - self.keep if self.seen else 1.0
        for own, leader in zip(self.children(), leaders, strict=True):
            torch._foreach_lerp_(list(own.parameters()), list(leader.parameters()), pace)

    def keys(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Every process's features, then the queue's; and where this process's own are. Fills the queue."""
        own = torch.arange(features.shape[1], device=features.device)
        if distributed.is_initialized():
            parts = [torch.empty_like(features) for _ in range(distributed.get_world_size())]
            distributed.all_gather(parts, features.contiguous())
            features, own = torch.cat(parts, 1), own + distributed.get_rank() * len(own)
        keys = torch.cat([features, self.queue[:, : int(self.seen)]], 1)
        self.queue[:, : keys.shape[1]] = keys[:, : self.queue.shape[1]]
        self.seen += features.shape[1]
        return keys, own


class Contrast(nn.Module):
    """Equations 4 to 6."""

    def __init__(self, config: SymTimeConfig, symbol_width: int) -> None:
        super().__init__()
        self.initial_temperature = config.temperature_init
        self.projections = Projections(config, symbol_width)
        self.log_temperature = nn.Parameter(torch.empty(()))

    def reset(self) -> None:
        initialization.constant_(self.log_temperature, math.log(self.initial_temperature))

    @without_autocast
    def forward(self, features: Tensor, slow_features: Tensor, keys: Tensor, own: Tensor) -> dict[str, Total]:
        """All of `features`, `slow_features` and `keys` stack the series' side on the symbols'."""
        others = keys.flip(0).transpose(1, 2) / self.log_temperature.float().exp().clamp(0.01, 0.5)
        logits = features @ others
        return {
            "series_to_symbol": contrast_loss(logits[0], own),
            "symbol_to_series": contrast_loss(logits[1], own),
            "distillation": distillation_loss(logits.flatten(0, 1), (slow_features @ others).flatten(0, 1)),
        }


class SymTimeSymbolModel(SymTimePreTrainedModel):
    """The part of a pre-training checkpoint that `SymTimeModel` leaves out: the symbol encoder and the projections."""

    base_model_prefix = ""
    main_input_name = "input_ids"

    def __init__(self, config: SymTimeConfig) -> None:
        super().__init__(config)
        self.symbols = SymbolEncoder(config)
        self.contrast = Contrast(config, self.symbols.width)
        self.post_init()

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        """(batch, projection) unit vectors."""
        return F.normalize(self.contrast.projections.symbols(self.symbols(input_ids, attention_mask)[1]))
