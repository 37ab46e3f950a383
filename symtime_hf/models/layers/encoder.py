"""The Transformer that reads patches: pre-norm, rotary positions, squared ReLU, no biases."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers.modeling_layers import GradientCheckpointingLayer

from symtime_hf.models.configuration import SymTimeConfig
from symtime_hf.models.constants import remembered


@dataclass
class Tokens:
    """A batch of sequences for the encoder."""

    embeddings: Tensor  # (rows, tokens, hidden)
    visible: Tensor  # (rows, tokens) bool: which tokens others may attend to
    causal: bool
    positions: Tensor | None = None  # (tokens,) if they are not in order; the last token's is the highest


@dataclass
class Encoded:
    last_hidden_state: Tensor  # (rows, tokens, hidden)
    hidden_states: tuple[Tensor, ...] | None = None
    attentions: tuple[Tensor, ...] | None = None


class Attended(NamedTuple):
    """One layer's attention over one batch. Keys and values are (rows, heads, tokens, head size)."""

    mixed: Tensor
    weights: Tensor | None
    keys: Tensor
    values: Tensor


@remembered
def _rotations(length: int, head_size: int, dtype: torch.dtype, device: torch.device) -> tuple[Tensor, Tensor]:
    """(tokens, head size). Counting from the last token keeps the rounding the same under any padding."""
    half = head_size // 2
    angle = torch.arange(1 - length, 1, device=device)[:, None] * 1000.0 ** -(torch.arange(half, device=device) / half)
    return torch.cat([angle.cos(), angle.cos()], -1).to(dtype), torch.cat([-angle.sin(), angle.sin()], -1).to(dtype)


class Layout:
    """What attention needs to know of one batch: its shape, its mask and its rotations."""

    def __init__(self, tokens: Tokens, head_size: int, dtype: torch.dtype) -> None:
        self.rows, self.length = tokens.visible.shape
        allowed = tokens.visible[:, None, None]
        allowed = allowed.expand(-1, -1, self.length, -1).tril() if tokens.causal else allowed
        self.mask = torch.where(allowed, 0.0, -1e4).to(dtype)
        self.cos, self.sin = _rotations(self.length, head_size, dtype, allowed.device)
        if tokens.positions is not None:
            index = tokens.positions - tokens.positions[-1] + (self.length - 1)
            self.cos, self.sin = self.cos[index], self.sin[index]

    def rotate(self, x: Tensor) -> Tensor:
        first, second = x.chunk(2, -1)
        return torch.addcmul(torch.cat([second, first], -1) * self.sin, x, self.cos)


class SymTimeLayer(GradientCheckpointingLayer):
    def __init__(self, config: SymTimeConfig) -> None:
        super().__init__()
        self.config = config
        self.qkv = nn.Linear(config.hidden_size, 3 * config.hidden_size, bias=False)
        self.out = nn.Linear(config.hidden_size, config.hidden_size, bias=False)
        self.up = nn.Linear(config.hidden_size, config.intermediate_size, bias=False)
        self.down = nn.Linear(config.intermediate_size, config.hidden_size, bias=False)

    def attend(self, qkv: Tensor, layout: Layout, shared: Attended | None, explicit: bool, last_only: bool) -> Attended:
        heads = self.config.num_attention_heads
        query, keys, values = qkv.view(layout.rows, -1, 3, heads, qkv.shape[1] // heads // 3).permute(2, 0, 3, 1, 4)
        keys, values = (layout.rotate(keys), values) if shared is None else (shared.keys, shared.values)
        # Positions count from the last token, which therefore needs no rotation.
        query, mask = (query[:, :, -1:], layout.mask[:, :, -1:]) if last_only else (layout.rotate(query), layout.mask)
        if explicit:
            weights = torch.add(mask, query @ keys.mT, alpha=query.shape[-1] ** -0.5).softmax(-1)
            mixed = weights @ values
        else:
            weights, mixed = None, F.scaled_dot_product_attention(query, keys, values, mask)
        return Attended(mixed.transpose(1, 2).reshape(-1, self.config.hidden_size), weights, keys, values)

    def feed_forward(self, hidden: Tensor, mixed: Tensor) -> Tensor:
        hidden = hidden + self.out(mixed)
        active = F.relu(self.up(F.layer_norm(hidden, hidden.shape[-1:])), inplace=True)
        return hidden + self.down(active * active)

    def forward(
        self, hidden: Tensor, layouts: list[Layout], shared: list[Attended | None], explicit: bool, last_only: bool
    ) -> tuple[Tensor, list[Attended]]:
        """`hidden` is (tokens, hidden): all the batches, one after the other.

        A batch attends to the keys and values in `shared`, where it has any, and else to its own.
        """
        qkv = self.qkv(F.layer_norm(hidden, hidden.shape[-1:]))
        parts = [qkv] if len(layouts) == 1 else qkv.split([layout.rows * layout.length for layout in layouts])
        found = [self.attend(*batch, explicit, last_only) for batch in zip(parts, layouts, shared, strict=True)]
        if last_only:
            hidden = hidden.view(layouts[0].rows, -1, hidden.shape[1])[:, -1]
        mixed = found[0].mixed if len(found) == 1 else torch.cat([batch.mixed for batch in found])
        return self.feed_forward(hidden, mixed), found


class SymTimeEncoder(nn.Module):
    def __init__(self, config: SymTimeConfig) -> None:
        super().__init__()
        self.config = config
        self.layers = nn.ModuleList(SymTimeLayer(config) for _ in range(config.num_hidden_layers))

    def forward(
        self,
        batches: list[Tokens],
        output_hidden_states: bool = False,
        output_attentions: bool = False,
        last_only: bool = False,
        depth: int | None = None,
    ) -> list[Encoded]:
        """Encode batches of different shapes together, so that the large products run once for all of them.

        With `last_only`, for one batch, the other tokens are dropped once their last keys and values are made: a
        forecast needs no more. `depth` stops after that many layers.
        """
        hidden = torch.cat([batch.embeddings.flatten(0, 1) for batch in batches])
        head_size = self.config.hidden_size // self.config.num_attention_heads
        layouts = [Layout(batch, head_size, hidden.dtype) for batch in batches]
        # On a CPU the fused kernel is several times slower than plain products, in bfloat16 and in the backward pass.
        explicit = output_attentions or self.config._attn_implementation == "eager"
        explicit = explicit or (hidden.is_cpu and (torch.is_grad_enabled() or hidden.dtype == torch.bfloat16))

        def split(x: Tensor) -> list[Tensor]:
            parts = [x] if last_only else x.split([layout.rows * layout.length for layout in layouts])
            return [part.view(layout.rows, -1, x.shape[-1]) for part, layout in zip(parts, layouts, strict=True)]

        states, attentions = [], []
        shared: list[Attended | None] = [None] * len(batches)
        lender = len(self.layers) - 1 - self.config.num_kv_shared_layers * any(batch.causal for batch in batches)
        for index, layer in enumerate(self.layers[:depth]):
            if output_hidden_states:
                states.append(split(hidden))
            hidden, found = layer(hidden, layouts, shared, explicit, last_only and index >= lender)
            if index == lender:
                shared = [own if batch.causal else None for own, batch in zip(found, batches, strict=True)]
            if output_attentions:
                attentions.append([batch.weights for batch in found])
        states.append(split(F.layer_norm(hidden, hidden.shape[-1:])))
        return [
            Encoded(
                states[-1][i],
                tuple(state[i] for state in states) if output_hidden_states else None,
                tuple(weights[i] for weights in attentions) if output_attentions else None,
            )
            for i in range(len(batches))
        ]


class PatchEmbedding(nn.Module):
    def __init__(self, config: SymTimeConfig, num_features: int) -> None:
        super().__init__()
        self.skip = nn.Linear(num_features, config.hidden_size)
        self.up = nn.Linear(num_features, config.hidden_size)
        self.down = nn.Linear(config.hidden_size, config.hidden_size, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        features = features.to(self.skip.weight.dtype)
        return self.skip(features) + self.down(F.gelu(self.up(features)))
