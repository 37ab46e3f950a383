"""Which formula turns x into y, as judged by the series encoder and the symbol encoder."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from transformers import AutoTokenizer

from symtime_hf.data.arrays import as_series
from symtime_hf.hub.conversion import quietly
from symtime_hf.models.backbone import MAX_INPUTS
from symtime_hf.models.base import SymTimePreTrainedModel
from symtime_hf.models.configuration import locate
from symtime_hf.models.pretraining.model import PAPER_LOSSES
from symtime_hf.models.pretraining.symbols import SymTimeSymbolModel
from symtime_hf.models.tasks.decomposition import moments
from symtime_hf.s2 import PAPER_OPERATORS, Formula
from symtime_hf.s2 import operators as op
from symtime_hf.s2.canonical import canonical

POINTS = 80  # of a graph, as in pre-training
FEWEST_POINTS, MOST_GRAPHS = 8, 16
MOST_NODES = 100  # numbers, inputs and operators in a formula
SMALLEST, LARGEST = 0.001, 99.9  # the constants of pre-training
_BATCH = 512


class Matcher:
    """The series encoder of `model`, with the symbol encoder of the checkpoint that it was loaded from."""

    def __init__(self, model: SymTimePreTrainedModel, **hub_kwargs: Any) -> None:
        config, name = model.config, model.name_or_path
        if config.architectures != ["SymTimeForPreTraining"] or not name or config.finetuning:
            raise ValueError("This model has no symbol encoder; load symtime-base or the result of symtime pretrain.")
        if not any(map((config.loss_weights or PAPER_LOSSES).get, ("series_to_symbol", "symbol_to_series"))):
            raise ValueError(
                "This model was pre-trained with no contrast between series and symbols; use symtime-base."
            )
        with quietly():
            self.symbols = SymTimeSymbolModel.from_pretrained(name, dtype=torch.float32, **hub_kwargs).to(model.device)
            self.tokenizer = AutoTokenizer.from_pretrained(locate(name), **hub_kwargs)
        self.backbone: Any = model.base_model

    @torch.inference_mode()
    def __call__(self, x: Any, y: Any, formulas: Iterable[Any]) -> np.ndarray:
        """The cosine between the data and each formula; minus infinity where x is outside a formula's domain."""
        table, candidates = _observations(x, y), _parse(formulas)
        origin, unit = (part[:, 0].numpy() for part in moments(torch.from_numpy(table.T)))
        unit[unit == 0] = 1
        # The output's level and size tell formulas apart, so they are changed only where pre-training had none such.
        if 0.01 < unit[-1] < 300:
            unit[-1] = 1
        if abs(origin[-1]) < 300 * unit[-1]:
            origin[-1] = 0
        *inputs, output = zip(unit.tolist(), origin.tolist(), strict=True)

        graphs = _graphs(table)
        shown = graphs.reshape(-1, len(unit))[:, :-1]
        defined = [np.isfinite(formula(shown)).mean() > 0.95 for formula in candidates]
        texts = [_text(canonical(formula, inputs, output)) for formula in candidates]
        distinct, place = np.unique(texts, return_inverse=True)
        data = F.normalize(self.embed_graphs((graphs - origin) / unit).mean(0), dim=0)
        return np.where(defined, (self.embed_formulas(distinct.tolist()) @ data).cpu().numpy()[place], -np.inf)

    def embed_graphs(self, graphs: np.ndarray) -> Tensor:
        """(graphs, points, inputs + 1) to unit vectors."""
        values = torch.from_numpy(graphs).to(self.backbone.device)
        roles = torch.tensor([*range(values.shape[2] - 1), MAX_INPUTS], device=values.device).expand(len(values), -1)
        return F.normalize(
            self.symbols.contrast.projections.series(self.backbone.summarise_pairs(values, roles).float())
        )

    def embed_formulas(self, texts: list[str]) -> Tensor:
        """Formulas in the sampler's form to unit vectors."""
        parts = []
        for first in range(0, len(texts), _BATCH):
            tokens = self.tokenizer(texts[first : first + _BATCH], padding=True, truncation=True, return_tensors="pt")
            parts.append(
                self.symbols(*(tokens[key].to(self.symbols.device) for key in ("input_ids", "attention_mask")))
            )
        return torch.cat(parts)


def _observations(x: Any, y: Any) -> np.ndarray:
    """(rows, inputs + 1): the rows in which nothing is missing."""
    x, y = (values.reshape(len(values), -1) for values in (as_series(x, "x"), as_series(y, "y")))
    if y.shape[1] > 1:
        raise ValueError(f"y has {y.shape[1]} columns; match one output at a time.")
    if len(x) != len(y) or x.shape[1] > MAX_INPUTS:
        raise ValueError(f"x must be ({len(y)},) like y, or have up to {MAX_INPUTS} such columns; it is {x.shape}.")
    table = np.hstack([x, y])
    table = table[~np.isnan(table).any(1)]
    if len(table) < FEWEST_POINTS:
        raise ValueError(f"x and y are both known in {len(table)} rows; at least {FEWEST_POINTS} are needed.")
    return table


def _parse(formulas: Iterable[Any]) -> list[Formula]:
    given = [formulas] if isinstance(formulas, str | Formula) else list(formulas)
    if not given:
        raise ValueError("There are no formulas; give a list such as ['sin(x_1)', 'x_1**2'].")
    parsed = []
    for number, formula in enumerate(given):
        try:
            parsed.append(formula if isinstance(formula, Formula) else Formula.parse(str(formula)))
            if len(codes := parsed[-1].codes) > MOST_NODES:
                raise ValueError(f"it has {len(codes)} numbers, inputs and operators, and the limit is {MOST_NODES}")
            if codes.max() > op.EXP:
                raise ValueError(f"the symbol encoder knows only the operators {', '.join(PAPER_OPERATORS)}")
        except ValueError as error:
            raise ValueError(f"Formula {number}: {error}") from None
    return parsed


def _graphs(table: np.ndarray) -> np.ndarray:
    """(graphs, POINTS, columns): interleaved samples of the rows, in order of x_1."""
    table = table[np.lexsort(table.T[::-1])]
    count = int(np.clip(round(len(table) / POINTS), 1, MOST_GRAPHS))
    at = np.linspace(0, len(table) - 1, count * POINTS).reshape(POINTS, count).T
    if len(table) >= POINTS:
        return table[at.round().astype(int)]
    return np.stack([np.interp(at, np.arange(len(table)), column) for column in table.T], -1)


def _text(formula: Formula) -> str:
    """With its constants in the range and at the precision of pre-training."""
    values = formula.values.copy()
    for node in np.flatnonzero(formula.codes == op.CONSTANT):
        size = np.clip(abs(np.nan_to_num(values[node])), SMALLEST, LARGEST)
        values[node] = np.copysign(round(float(f"{size:.3g}"), 3), values[node])
    return str(Formula(formula.codes, values))
