"""The optimizers of pre-training, and their schedules."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor, distributed, nn

from symtime_hf.models.devices import fast_dtype
from symtime_hf.training.recipe import Recipe

_MUON_TRAINS = {"adamw": (), "muon": ("model.",), "muon-both": ("model.", "symbols.text.")}


def orthogonalise(matrix: Tensor) -> Tensor:
    """Push every singular value toward 1, with Muon's quintic Newton-Schulz iteration."""
    tall = matrix.shape[0] > matrix.shape[1]
    x = (matrix / (matrix.norm() + 1e-12)).to(fast_dtype(matrix.device))
    x = x.T.contiguous() if tall else x
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.T.contiguous() if tall else x


class SharedMuon(torch.optim.Optimizer):
    """Muon with the processes taking turns at the matrices; on a CPU they cost a fifth of a step.

    Every process keeps all the momentum, so a saved state does not depend on how many there were. `torch.optim.Muon`
    always multiplies in bfloat16, which is tens of times slower on a CPU that has to emulate it.
    """

    def __init__(self, matrices: Iterable[nn.Parameter], lr: float, weight_decay: float) -> None:
        super().__init__(sorted(matrices, key=lambda p: p.numel()), {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        shared = distributed.is_initialized()
        rank, size = (distributed.get_rank(), distributed.get_world_size()) if shared else (0, 1)
        (group,) = self.param_groups
        updates = []
        for i, matrix in enumerate(p for p in group["params"] if p.grad is not None):
            if "momentum" not in (state := self.state[matrix]):
                state["momentum"] = torch.zeros_like(matrix)
            momentum = state["momentum"].lerp_(matrix.grad, 0.06)
            if i % size == rank:
                updates.append((matrix, orthogonalise(matrix.grad.lerp_(momentum, 0.94))))
            else:
                updates.append((matrix, torch.empty_like(matrix, dtype=fast_dtype(matrix.device))))
        for i, (matrix, update) in enumerate(updates):
            if shared:
                distributed.broadcast(update, i % size)
            # The factor gives the update the size of AdamW's, so that one rate serves both.
            matrix.mul_(1 - group["lr"] * group["weight_decay"])
            matrix.add_(update, alpha=-group["lr"] * 0.2 * max(matrix.shape) ** 0.5)


def make_optimizers(model: nn.Module, recipe: Recipe) -> list[torch.optim.Optimizer]:
    def is_matrix(name: str, parameter: Tensor) -> bool:
        inner = name.startswith(_MUON_TRAINS[recipe.optimizer]) and "_head." not in name and ".embeddings." not in name
        return inner and parameter.ndim == 2 and min(parameter.shape) >= 64

    trained = [(name, p) for name, p in model.named_parameters() if p.requires_grad]
    rest = [p for name, p in trained if not is_matrix(name, p)]
    groups: list[dict] = [
        {"params": [p for p in rest if p.ndim > 1]},
        {"params": [p for p in rest if p.ndim <= 1], "weight_decay": 0},
    ]
    betas = (0.9, 0.999 if recipe.optimizer == "adamw" else 0.98)
    rate, decay = recipe.learning_rate, recipe.weight_decay
    optimizers: list[torch.optim.Optimizer] = [torch.optim.AdamW(groups, rate, betas, weight_decay=decay, fused=True)]
    if matrices := [p for name, p in trained if is_matrix(name, p)]:
        optimizers.append(SharedMuon(matrices, rate, decay))
    return optimizers


def learning_rate(recipe: Recipe, step: int, progress: float) -> float:
    """The rate at `step`, when `progress` (0 to 1) of the budget is spent."""
    peak = recipe.learning_rate
    if recipe.schedule == "plateau":
        return peak * min((step + 1) / recipe.warmup_steps, 1, 0.01 + (1 - progress) / recipe.decay_share)
    # OneCycle as in appendix C.4: up for 10 epochs of 85, then down a cosine to 1/500 of the peak.
    rise = 10 / 85
    low, phase = (peak / 25, 1 - progress / rise) if progress < rise else (peak / 500, (progress - rise) / (1 - rise))
    return low + (peak - low) * (1 + math.cos(math.pi * phase)) / 2
