"""Fitting a `FittedHead` to labelled series, of which only a basis keeps its features in memory."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from symtime_hf.models.batching import by_length, run_batches, stack_padded
from symtime_hf.models.features.scaling import flatten_channels
from symtime_hf.models.layers.classes import Encode, FittedHead
from symtime_hf.models.layers.ridge import fit_ridge, leave_one_out, sharpness
from symtime_hf.models.pretraining.losses import IGNORED

# Each block's share of the features' variance, before its own leave-one-out error is weighed.
SHARES = {
    "frequency": 2.0,
    "timing": 0.5,
    "size": 0.7,
    "changes": 0.75,
    "shapelets": 1.5,
    "standard shapelets": 1.5,
    "encoder": 0.25,
    "statistics": 0.1,
}
TRUST = 4  # a block's share falls with this power of its error
EVIDENCE = 3  # standard errors by which stretching must win, as it destroys the time scale
SHORTEST, LONGEST = 4, 512  # steps in a window
BASIS = 2048  # series whose features span the weights
SAMPLE = 512  # series that set the units, the kernels, the shares and the time scale
_SCALED_VALUES = 2**14  # of each series in the sample, at most


class Examples:
    """The labelled ones among Trainer's examples, read when needed, in an order that takes the classes in turn."""

    def __init__(self, dataset: Any) -> None:
        self.dataset, found = dataset, []
        for index in range(len(dataset)):
            example = dataset[index]
            if "labels" not in example:
                raise ValueError(f"Example {index} has no labels; each needs past_values and its class number.")
            if int(example["labels"]) != IGNORED:
                found.append((index, int(example["labels"]), *_series(example).shape))
        indices, labels, channels, lengths = np.array(found, dtype=int).reshape(-1, 4).T
        if len(np.unique(labels)) < 2:
            raise ValueError("The examples must be of at least two classes.")
        if channels.min() != channels.max():
            raise ValueError(f"The series must have the same channels, but have {channels.min()} and {channels.max()}.")
        shuffled, turn = np.random.default_rng(0).permutation(len(labels)), np.empty_like(labels)
        for label in np.unique(labels):
            members = shuffled[labels[shuffled] == label]
            turn[members] = np.arange(len(members))
        order = np.argsort(turn, kind="stable")
        # Past the basis the order is free, and series of like length make batches with little padding.
        order[BASIS:] = order[BASIS:][np.argsort(-lengths[order[BASIS:]], kind="stable")]
        self.indices, self.labels, self.lengths = indices[order], labels[order], lengths[order]
        self.channels = int(channels[0])

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, position: int) -> Tensor:
        return _series(self.dataset[int(self.indices[position])])

    def map(
        self, describe: Callable[[Tensor], Tensor], start: int, stop: int, device: torch.device
    ) -> Iterator[tuple[np.ndarray, Tensor]]:
        """Yield positions from `start`, longest series first, and `describe` of those (batch, channels, time)."""

        def work(chosen: np.ndarray) -> Tensor:
            return describe(stack_padded([self[start + i].T.numpy() for i in chosen], device).mT).cpu()

        batches = by_length(self.lengths[start:stop] * self.channels, device)
        return zip(batches, run_batches(work, batches, device, "series") if batches else (), strict=True)


def _series(example: Mapping[str, Any]) -> Tensor:
    """(channels, time) float64 on the CPU, with NaN where missing and without padding."""

    def read(name: str) -> Tensor:
        values = torch.asarray(example[name], dtype=torch.float64, device="cpu", copy=True)
        return values[None, :, None] if values.ndim == 1 else values[None]

    mask = read("past_observed_mask") if "past_observed_mask" in example else None
    series = flatten_channels(read("past_values"), mask)
    return series[:, int(series.isfinite().any(0).int().argmax()) :]


def time_scales(examples: Examples, stretch: bool | None) -> list[dict[str, Any]]:
    """The settings of `Framing` to choose from, the default first. Series of one length say nothing for stretching."""
    typical = int(np.median(examples.lengths))
    stride = -(-typical // LONGEST)
    kept = {"length": max(SHORTEST, typical // stride), "stride": stride}
    stretched = {"length": min(max(SHORTEST, typical), LONGEST), "stride": None}
    if stretch is None and np.ptp(examples.lengths):
        return [kept, stretched]
    return [stretched if stretch else kept]


class Fitting:
    """The steps of a fit. Making one sets the head's features from a sample, and `trial` says how well they do."""

    def __init__(self, head: FittedHead, examples: Examples, encode: Encode) -> None:
        self.head, self.examples, self.encode = head, examples, encode
        self.targets = F.one_hot(torch.from_numpy(examples.labels), head.linear.out_features).float()
        count = min(len(examples), SAMPLE)
        thinned = (examples[i] for i in range(count))
        head.framing.fit(torch.cat([x[:, :: -(-x.numel() // _SCALED_VALUES)].clone() for x in thinned], 1))
        windows = self._gather(lambda batch: head.framing(batch)[0][:, 0], 0, count)
        head.fit_windows(windows, torch.Generator().manual_seed(0))

        self.sample = self._gather(self._features, 0, count)
        blocks = self._standardise(self.sample.clone())
        errors = [leave_one_out(block / block.shape[1] ** 0.5, self.targets[:count]).error for block in blocks]
        shares = torch.tensor([SHARES[name] for name in head.widths]) / (torch.tensor(errors) + 1e-3) ** TRUST
        widths = torch.tensor(list(head.widths.values()))
        self.shares = (shares / shares.sum() / widths).repeat_interleave(widths)
        self.trial = leave_one_out(torch.cat(blocks, 1) * self.shares.sqrt(), self.targets[:count])

    def beats(self, other: "Fitting") -> bool:
        """Whether its held-out errors are clearly the smaller, series by series, on a logarithmic scale."""
        ours, theirs = ((x.trial.held_out - self.targets[:SAMPLE]).square().sum(1) for x in (self, other))
        gains = ((theirs + 1e-4) / (ours + 1e-4)).log()
        return bool(gains.mean() > EVIDENCE * gains.std() / len(gains) ** 0.5)

    def finish(self) -> FittedHead:
        head, total = self.head, len(self.examples)
        basis = self.sample
        if total > SAMPLE:
            basis = torch.cat([basis, self._gather(self._features, SAMPLE, min(total, BASIS))])
        relevance = torch.cat([_relevance(block, self.targets[:BASIS]) for block in self._standardise(basis)])
        gain = (self.shares * relevance).sqrt()
        head.gain.copy_(gain)
        centre = basis.mul_(gain).mean(0)
        rest = self.examples.map(lambda batch: head.standardise(self._features(batch)), BASIS, total, head.mean.device)
        others = (features * gain - centre for _, features in rest)
        weight, bias, held_out = fit_ridge(basis.sub_(centre), others, self.targets)
        # Relevance has seen the labels of the basis, so its held-out scores would make the logits overconfident.
        scores = torch.cat([self.trial.held_out, held_out[BASIS:]])
        factor = sharpness(scores, torch.cat([self.targets[:SAMPLE], self.targets[BASIS:]]))
        head.linear.load_state_dict({"weight": factor * weight, "bias": factor * (bias - weight @ centre)})
        return head

    def _features(self, batch: Tensor) -> Tensor:
        return self.head.features(batch, self.encode)

    def _gather(self, describe: Callable[[Tensor], Tensor], start: int, stop: int) -> Tensor:
        positions, parts = zip(*self.examples.map(describe, start, stop, self.head.mean.device), strict=True)
        return torch.cat(parts)[np.concatenate(positions).argsort()]

    def _standardise(self, features: Tensor) -> tuple[Tensor, ...]:
        """Set the head's means and spreads from `features`, standardise those in place, and return their blocks."""
        head, widths = self.head, list(self.head.widths.values())
        # The floor keeps a nearly constant feature from becoming loud noise.
        head.spread.copy_(torch.cat([std + 0.05 * std.mean() + 1e-4 for std in features.std(0).split(widths)]))
        head.mean.copy_(features.mean(0))
        for part in features.split(SAMPLE):
            part.copy_(head.standardise(part.to(head.mean.device)))
        return features.split(widths, 1)


def _relevance(features: Tensor, targets: Tensor) -> Tensor:
    """Each centred feature's variance between the classes over that within them, scaled to a mean of 1."""
    between = ((targets.T @ features).square() / targets.sum(0).clamp_min(1)[:, None]).sum(0)
    explained = (between / (torch.linalg.vector_norm(features, dim=0).square() + 1e-9)).clamp_max(1)
    ratio = explained / (1.02 - explained)
    return ratio / ratio.mean().clamp_min(1e-9)
