"""The settings of a pre-training run, and the named recipes."""

from dataclasses import dataclass, field, fields, replace
from typing import Any

from symtime_hf.models.pretraining.model import LOSS_NAMES, PAPER_LOSSES

# The paper's losses keep their proportions, at a weight that leaves most of the gradient to the quantile losses.
WORLD_LOSSES = {"forecast": 1.0, "gaps": 0.35, "crops": 0.02, "covariates": 0.1} | {
    name: 0.02 * PAPER_LOSSES[name] for name in PAPER_LOSSES
}


@dataclass(frozen=True)
class Recipe:
    """Everything that decides a run's result, except its budget. Batch sizes are for each process.

    Args:
        size: `tiny`, `small`, `base` or `large`.
        data: A preset of `S2Generator`, or a folder that `symtime generate` wrote.
        symbol_model: Where the symbol encoder starts: `None` or `numbers` for a new compact one that reads single
            digits or whole constants, a SymTime checkpoint, or a pre-trained text model.
        freeze_symbols: Keep the symbol encoder as it is, and bring the series encoder to it. By default, only if
            the run that made the starting weights did.
        loss_weights: Weight of each loss, by name; 0 switches one off.
        context_length: Of the model that the run leaves: the steps that its encoder reads.
        history_length: The steps that its features reach over.
        num_kv_shared_layers: Its top layers that share keys and values. By default, as in the starting weights.
        batch_patches: Patches in a step, for forecasting, gaps and crops together.
        batch_lengths: Lengths of history, of six, that a step forecasts from. Each costs about 800 operations, which
            a GPU waits for; on a CPU, more of them keep a large batch's tensors in the cache.
        reuse: Steps that use each series, cut afresh each time. A GPU learns faster than CPUs generate. The batch grows
            to its size over the first steps, as the series come round.
        batch_families: Tables of sibling series with covariates in a step. They come from `world`, whatever `data` is.
        batch_pairs: Series-symbol pairs in a step, for the paper's losses.
        pair_length: Steps in each of those pairs.
        whole_pairs: Whether they have 1-6 inputs and 1-12 outputs, as in the paper, or 1-2 inputs and one output.
        paper_share: Share of those pairs that the `paper` preset gives, in place of the preset in `data`.
        graph_share: Share of them that are shown as `match` shows its data: in order of x_1, with nothing masked,
            and half of them with noise on the output.
        optimizer: `muon` (for the series encoder's matrices, with AdamW for the rest), `muon-both` (for the symbol
            encoder's too) or `adamw`.
        schedule: `plateau` holds the rate and lowers it over the last `decay_share` of the budget, so that
            a run can be extended; `onecycle` is the paper's.
    """

    size: str = "base"
    data: str = "world"
    symbol_model: str | None = None
    freeze_symbols: bool | None = None
    loss_weights: dict[str, float] = field(default_factory=lambda: dict(WORLD_LOSSES))
    context_length: int = 512
    history_length: int = 4096
    num_kv_shared_layers: int | None = None
    batch_patches: int = 2048
    batch_lengths: int = 2
    reuse: int = 1
    batch_families: int = 1
    batch_pairs: int = 12
    pair_length: int = 80
    whole_pairs: bool = False
    paper_share: float = 0.5
    graph_share: float = 0.75
    optimizer: str = "muon"
    learning_rate: float = 2.5e-3
    weight_decay: float = 0.05
    schedule: str = "plateau"
    warmup_steps: int = 30
    decay_share: float = 0.6
    seed: int = 0

    def __post_init__(self) -> None:
        choices = [
            ("optimizer", self.optimizer, ("muon", "muon-both", "adamw")),
            ("schedule", self.schedule, ("plateau", "onecycle")),
        ]
        for kind, value, allowed in [*choices, *(("loss", name, LOSS_NAMES) for name in self.loss_weights)]:
            if value not in allowed:
                raise ValueError(f"Unknown {kind} {value!r}; choose from {', '.join(allowed)}.")
        for name, weight in self.loss_weights.items():
            if not (isinstance(weight, int | float) and weight >= 0):
                raise ValueError(f"The weight of {name} must be a number from 0 up, not {weight!r}.")
        if not any(self.loss_weights.values()):
            raise ValueError("Every loss is switched off; give at least one a weight.")
        sizes = ("batch_patches", "batch_lengths", "reuse", "batch_pairs", "batch_families", "pair_length")
        for name in (*sizes, "learning_rate", "warmup_steps", "decay_share"):
            if not (isinstance(getattr(self, name), int | float) and getattr(self, name) > 0):
                raise ValueError(f"{name} must be a number above 0, not {getattr(self, name)!r}.")
        for name in ("paper_share", "graph_share"):
            if not (isinstance(getattr(self, name), int | float) and 0 <= getattr(self, name) <= 1):
                raise ValueError(f"{name} must be a number from 0 to 1, not {getattr(self, name)!r}.")

    def uses(self, *losses: str) -> bool:
        return any(self.loss_weights.get(name) for name in losses)

    def updated(self, **settings: Any) -> "Recipe":
        """A copy with these settings. The name of a loss sets its weight."""
        weights = {name: settings.pop(name) for name in LOSS_NAMES if name in settings}
        if unknown := settings.keys() - (names := [item.name for item in fields(self)]):
            raise ValueError(f"Unknown setting {min(unknown)!r}; choose from {', '.join([*names, *LOSS_NAMES])}.")
        return replace(self, **{"loss_weights": self.loss_weights | weights, **settings})


RECIPES = {
    "base": Recipe(),
    "small": Recipe(size="small", batch_patches=1536, batch_pairs=8, learning_rate=3.5e-3),
    "tiny": Recipe(size="tiny", batch_patches=256, batch_pairs=4, warmup_steps=2),
    # A small series encoder is partner enough for the symbol encoder, and lets it see many more formulas.
    "symbols": Recipe(
        size="tiny",
        symbol_model="numbers",
        loss_weights=PAPER_LOSSES | {"masked_patches": 0.1, "masked_symbols": 0.1, "distillation": 0.05},
        batch_pairs=128,
        graph_share=0.9,
        optimizer="muon-both",
        learning_rate=4e-3,
        weight_decay=0.02,
    ),
    # Appendix C.4; its batch of 128 is 16 on each of eight processes.
    "paper": Recipe(
        data="paper",
        symbol_model="distilbert/distilbert-base-uncased",
        loss_weights=dict(PAPER_LOSSES),
        pair_length=256,
        whole_pairs=True,
        graph_share=0,
        optimizer="adamw",
        learning_rate=5e-5,
        weight_decay=0.01,
        schedule="onecycle",
    ),
}
