"""Pre-training of the detection head, over a frozen encoder, on synthetic series with labelled faults."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from symtime_hf.anomaly_kinds import ANOMALY_KINDS
from symtime_hf.models import SymTimeModel
from symtime_hf.models.features.anomalies import contrast
from symtime_hf.models.features.anomalies.findings import Findings, examine
from symtime_hf.models.features.anomalies.views import CAUSAL_VIEWS
from symtime_hf.models.layers.detection import Weigher
from symtime_hf.models.layers.scoring import any_channel
from symtime_hf.progress import progress_bar
from symtime_hf.s2.faults import NORMAL, draw_case
from symtime_hf.s2.world.parts import chance, log_uniform

CHANNEL_SHARES = {1: 0.62, 2: 0.12, 3: 0.1, 5: 0.1, 10: 0.06}
VALUES_A_BATCH, BATCHES_A_STEP, LEARNING_RATE = 12_000, 3, 1e-2
HALO = 0.3  # people mark a fault generously, so the steps beside one are taught this share of its label
KIND_STEPS_A_FAULT = 12


@dataclass
class Batch:
    """Series of one shape, as the head's inputs. Each input is (series, channels, ...)."""

    kinds: Tensor  # (series, channels, time)
    hindsight: list[Tensor]  # features and traits
    streaming: list[Tensor]  # the same, if there is a reference

    def inputs(self, weigher: Weigher) -> list[Tensor]:
        return [x.flatten(0, 1) for x in (self.streaming if weigher.causal else self.hindsight)]


@torch.no_grad()
def make_batch(model: SymTimeModel, seed: int, index: int) -> Batch:
    rng = np.random.default_rng([seed, index])
    channels = int(rng.choice(list(CHANNEL_SHARES), p=list(CHANNEL_SHARES.values())))
    length = int(log_uniform(rng, 10, 300) if chance(rng, 0.12) else log_uniform(rng, 300, 6000))
    before = int(log_uniform(rng, max(20, length / 15), min(4000, 8 * length))) if chance(rng, 0.7) else 0
    count = max(1, min(48, round(VALUES_A_BATCH / ((before + length) * channels))))
    cases = [draw_case(rng, before, length, channels) for _ in range(count)]
    values = torch.tensor(np.array([case.values.T for case in cases]), device=model.device)
    kinds = torch.tensor(np.array([case.kinds.T[:, before:] for case in cases], np.int8), device=model.device)
    started = torch.ones_like(kinds[:, :1], dtype=torch.bool)
    groups = examine(values[..., before:], started, values[..., :before] if before else None, model.read_along)
    each = [[x.unflatten(0, (count, -1)) for x in _inputs(findings, before > 0)] for findings in groups]
    inputs = [torch.cat(parts, 1) for parts in zip(*each, strict=True)]
    return Batch(kinds, inputs[:2], inputs[2:])


def _inputs(findings: Findings, streaming: bool) -> list[Tensor]:
    features, traits = findings.features()
    inputs = [torch.cat([stretch.bfloat16() for stretch in features], 2), traits]
    if not streaming:
        return inputs
    evidence, normal = (contrast.latest(x[:, : len(CAUSAL_VIEWS)]) for x in (findings.evidence, findings.normal))
    usual = contrast.Usual.of(normal, findings.reference.floors)
    return [
        *inputs,
        contrast.causal_features(evidence, usual).bfloat16(),
        contrast.traits(findings.reference.wandering, usual),
    ]


def _faults(faulty: Tensor) -> Iterable[tuple[int, int, int]]:
    """The row, start and end of each run in `faulty` (rows, time)."""
    row, edge = np.nonzero(np.diff(faulty.cpu().numpy(), prepend=False, append=False))
    return zip(row[::2], edge[::2], edge[1::2], strict=True)


def _cross_entropy(logits: Tensor, faulty: Tensor, causal: bool) -> Tensor:
    """Of (rows, time). A step of a short fault counts for more than one of a long fault."""
    target, weight, time = np.zeros(faulty.shape), np.ones(faulty.shape), np.arange(faulty.shape[1])
    for row, start, end in _faults(faulty):
        weight[row, start:end] = ((end - start) / 36) ** -0.3
        away = np.maximum(start - time, time - end + 1)
        halo = HALO * np.exp(-np.maximum(away, 0) / (15 + (end - start) / 3)) * ((time >= start) | (not causal))
        target[row] = np.maximum(target[row], np.where(away > 0, halo, 1))
    return F.binary_cross_entropy_with_logits(logits, logits.new_tensor(target), logits.new_tensor(weight))


def fault_loss(weigher: Weigher, batch: Batch) -> Tensor:
    """Of a fault in any channel, and in each."""
    (features, traits), faulty = batch.inputs(weigher), batch.kinds != NORMAL
    signals = weigher.read([features], traits, name_kinds=False)[0].unflatten(0, faulty.shape[:2])
    logits = weigher(signals, torch.ones_like(faulty[:, :1]), with_reference=bool(batch.streaming))
    each = _cross_entropy(logits.flatten(0, 1), faulty.flatten(0, 1), weigher.causal)
    return _cross_entropy(any_channel(logits)[:, 0], faulty.any(1), weigher.causal) + each / 2


def train_weigher(weigher: Weigher, batches: list[Batch], steps: int, seed: int) -> None:
    """First to find the faults, and then to tell their kinds apart, from as many steps of each fault."""
    rng, batches = np.random.default_rng(seed), [batch for batch in batches if batch.streaming or not weigher.causal]

    def finding() -> Tensor:
        chosen = rng.integers(len(batches), size=BATCHES_A_STEP)
        return torch.stack([fault_loss(weigher, batches[index]) for index in chosen]).sum()

    nn.init.constant_(weigher.logit.bias, -3)
    weigher.correction.requires_grad_(False)
    _minimise(finding, weigher, steps)

    examples = []
    for batch in batches:
        features, kinds = batch.inputs(weigher)[0], batch.kinds.flatten(0, 1)
        for row, start, end in _faults(kinds != NORMAL):
            chosen = rng.integers(start, end, KIND_STEPS_A_FAULT)
            examples.append((features[row][:, chosen].T, kinds[row][chosen]))
    features, kinds = (torch.cat(parts) for parts in zip(*examples, strict=True))
    balance = kinds.bincount(minlength=len(ANOMALY_KINDS)).clamp_min(1) ** -0.5

    def telling() -> Tensor:
        chosen = rng.integers(len(kinds), size=512)
        shaken = F.dropout(features[chosen].float(), 0.1)  # there are few faults for so many features
        return F.cross_entropy(weigher.kinds(shaken), kinds[chosen].long(), balance)

    _minimise(telling, weigher.kinds, 3 * steps)


def _minimise(loss: Callable[[], Tensor], module: nn.Module, steps: int) -> None:
    optimizer = torch.optim.AdamW(module.parameters(), LEARNING_RATE, (0.9, 0.98), weight_decay=0.02, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min(10 * (step + 1), steps - step) / steps)
    with progress_bar(steps, "steps") as bar:
        for _ in range(steps):
            loss().backward()
            nn.utils.clip_grad_norm_(module.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
            bar.update(1)
