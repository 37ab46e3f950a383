"""Datasets for `Trainer`. Each cuts an example from its series when asked, so memory follows the batch.

`data` is anything that the pipeline takes, with the same `TableOptions`. All the examples of a dataset have one
shape, with NaN for padding on the left, so `Trainer`'s own collator serves.
"""

import copy
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import pairwise
from numbers import Integral
from typing import Any, Self, Unpack

import numpy as np

from symtime_hf.checks import whole_number
from symtime_hf.data.columns import Names, listing, matching, resolve
from symtime_hf.data.covariates import Covariates, as_names, table_covariates
from symtime_hf.data.panel import TableOptions, to_panel
from symtime_hf.data.precision import for_trainer
from symtime_hf.data.reading.numbers import to_floats
from symtime_hf.data.seasons import calendar_periods
from symtime_hf.data.sources import EVERY, Source, open_source

Example = dict[str, Any]
Counter = Callable[[np.ndarray, np.ndarray], np.ndarray]

_SCAN = 2**18  # values read at a time in the search for usable windows


class Windows:
    """Windows that end every `stride` steps, counted from each series' end. Those with nothing to learn are left out.

    Args:
        length: steps in a window.
        by_channel: make each channel an example of its own, so that a batch is as large for any number of them.
    """

    def __init__(self, source: Source, length: int, stride: int, by_channel: bool) -> None:
        length, stride = whole_number("length", length), whole_number("stride", stride)
        self.source, self.stride, self.by_channel = source, stride, by_channel
        self.length = min(length, int(source.lengths.max()))
        # The steps of each series that this part may be scored on.
        self.first, self.last = np.zeros_like(source.lengths), source.lengths

    @property
    def fewest_steps(self) -> int:
        """The smallest part that can hold a window."""
        return 2

    def split(self, *held_out: float, stride: int | None = None) -> tuple[Self, ...]:
        """A training part, then one for each size, in time order: `train, validation, test = split(0.1, 0.2)`.

        No step is a target in two parts, and no window reads a later part. A size is a number of steps, or a share
        of the median series' length. All series lose equally many, so those that end together are cut together.

        Args:
            stride: for the held-out parts, if they should be thinner than the training part.
        """
        whole_number("stride", stride or 1)
        typical, sizes = np.median(self.last - self.first), []
        for size in held_out:
            if not (size >= 1 if isinstance(size, Integral) else 0 < size < 1):
                raise ValueError(f"a held-out part is a share between 0 and 1 or a whole number of steps, not {size}")
            sizes.append(int(size) if size >= 1 else max(round(size * typical), self.fewest_steps))
        cuts = [np.maximum(self.last - sum(sizes[i:]), self.first) for i in range(len(sizes) + 1)]
        parts = []
        for number, (first, last) in enumerate(pairwise([self.first, *cuts])):
            part = self.with_length(self.length)
            part.first, part.last, part.stride = first, last, stride if number and stride else self.stride
            if not len(part):
                raise ValueError(
                    f"{'a held-out' if number else 'the training'} part has {(last - first).max():,} steps and no "
                    f"window with known values; give longer series, or change the horizon or the size of the parts"
                )
            parts.append(part)
        return tuple(parts)

    def with_length(self, length: int, by_channel: bool | None = None) -> Self:
        """The same part, in windows of another length: a held-out part can then read as much as a served model does."""
        part = copy.copy(self)
        vars(part).pop("_runs", None)
        part.length = min(whole_number("length", length), int(self.source.lengths.max()))
        part.by_channel = self.by_channel if by_channel is None else by_channel
        return part

    def __len__(self) -> int:
        return int(self._runs[0][-1])

    def __getitem__(self, index: int) -> Example:
        offsets, runs = self._runs
        index = range(len(self))[index]
        run = np.searchsorted(offsets, index, side="right") - 1
        series, channel, end = runs[run]
        channels = slice(channel, channel + 1) if self.by_channel else EVERY
        return for_trainer(self._example(series, int(end + (index - offsets[run]) * self.stride), channels))

    @cached_property
    def _runs(self) -> tuple[np.ndarray, np.ndarray]:
        """Runs of usable windows: the number of windows before each, and its series, channel and first end."""
        runs, counts = [np.empty((0, 3), int)], [np.zeros(1, int)]
        block = max(1, max(_SCAN // len(self.source.channels), self.length) // self.stride)
        for series, (first, last) in enumerate(zip(self.first, self.last, strict=True)):
            ends = range(last, self._earliest_end(first, last) - 1, -self.stride)[::-1]
            for done in range(0, len(ends), block):
                some = np.array(ends[done : done + block])
                start = max(0, some[0] - self.length - self.fewest_steps)
                seen = ~np.isnan(self.source.read(series, start, some[-1]))
                totals = np.vstack([np.zeros_like(seen[:1]), seen.cumsum(axis=0)])

                def known(a: np.ndarray, b: np.ndarray, totals: np.ndarray = totals, start: int = start) -> np.ndarray:
                    return totals[b - start] - totals[(a - start).clip(0)]

                usable: Any = self._usable(known, some, first).T
                usable = usable if self.by_channel else usable.any(axis=0, keepdims=True)
                channel, edges = np.nonzero(np.diff(usable, prepend=False, append=False))
                runs.append(np.stack([np.full_like(channel[::2], series), channel[::2], some[edges[::2]]], axis=1))
                counts.append(edges[1::2] - edges[::2])
        return np.concatenate(counts).cumsum(), np.concatenate(runs)

    def _earliest_end(self, first: int, last: int) -> int:
        """With a stride, the earliest window is cut short, so that every step is in some window."""
        return max(min(first + self.length - self.stride + 1, last), first + 1)

    def _usable(self, known: Counter, ends: np.ndarray, first: int) -> np.ndarray:
        """(ends, channels). `known(starts, stops)` counts observed values."""
        return known(np.maximum(ends - self.length, first), ends) >= 2

    def _window(self, source: Source, series: int, end: int, channels: slice) -> np.ndarray:
        start = max(end - self.length, self.first[series])
        return pad_left(source.read(series, start, end, channels), self.length)

    def _example(self, series: int, end: int, channels: slice) -> Example:
        raise NotImplementedError


class ForecastWindows(Windows):
    """`past_values` of up to `context_length` steps, and as `labels` the next `prediction_length`.

    A past is at least as long as the horizon or the context, whichever is shorter. In a held-out part it reaches
    back into the earlier parts, as a real forecast's would. A table with dates also gives `periods`.

    Args:
        covariates: a table's columns that are known ahead, which become `future_covariates`.
        past_covariates: those that are known only up to the origin.
    """

    def __init__(
        self,
        data: Any,
        context_length: int,
        prediction_length: int,
        *,
        stride: int = 1,
        by_channel: bool = False,
        covariates: Names | Covariates | None = None,
        past_covariates: Names | None = None,
        **options: Unpack[TableOptions],
    ) -> None:
        whole_number("context_length", context_length)
        whole_number("prediction_length", prediction_length)
        self.horizon, self.covariates = prediction_length, None
        if isinstance(covariates, Covariates):
            self.covariates, covariates = covariates, None
        if names := [*as_names(covariates), *as_names(past_covariates)]:
            data = to_panel(data, known=names, **options)
            named = table_covariates(data, covariates, past_covariates)
            self.covariates = self.covariates.joined(named) if self.covariates else named
        super().__init__(open_source(data, **options), context_length, stride, by_channel)
        panel = self.source.panel
        periods = calendar_periods(panel.axis) if panel else np.ones(1)
        self.periods = periods if (periods > 1).any() else None

    @property
    def fewest_steps(self) -> int:
        return self.horizon

    def _earliest_end(self, first: int, last: int) -> int:
        return max(first, min(self.length, max(self.horizon, 2))) + self.horizon

    def _usable(self, known: Counter, ends: np.ndarray, first: int) -> np.ndarray:
        origins = ends - self.horizon
        return (known(origins - self.length, origins) > 0) & (known(origins, ends) > 0)

    def _example(self, series: int, end: int, channels: slice) -> Example:
        origin = end - self.horizon
        start = max(0, origin - self.length)
        values = self.source.read(series, start, end, channels)
        steps = {"past_values": values[: -self.horizon]}
        steps |= self.covariates.inputs(series, start, origin, self.horizon) if self.covariates else {}
        example = {name: pad_left(x, len(x) + self.length - (origin - start)) for name, x in steps.items()}
        example |= {} if self.periods is None else {"periods": self.periods[series]}
        return example | {"labels": values[-self.horizon :]}


class ImputationWindows(Windows):
    """`past_values` with some values hidden, and as `labels` those values, with NaN elsewhere.

    Args:
        mask_ratio: the share of values to hide.
        gap_lengths: each channel of a window is hidden in runs of one of these lengths; the paper's are `[1]`.
        seed: with a window's place, it decides what is hidden.
    """

    def __init__(
        self,
        data: Any,
        length: int,
        *,
        mask_ratio: float = 0.25,
        gap_lengths: Sequence[int] = (1, 4, 24),
        seed: int = 0,
        stride: int = 1,
        by_channel: bool = False,
        **options: Unpack[TableOptions],
    ) -> None:
        if not 0 < mask_ratio < 1:
            raise ValueError(f"`mask_ratio` must lie between 0 and 1, not {mask_ratio}")
        whole_number("gap_lengths", min(gap_lengths, default=0))
        super().__init__(open_source(data, **options), length, stride, by_channel)
        self.mask_ratio, self.gap_lengths, self.seed = mask_ratio, gap_lengths, seed

    def _example(self, series: int, end: int, channels: slice) -> Example:
        values = self._window(self.source, series, end, channels)
        rng = np.random.default_rng([self.seed, series, end, channels.start or 0])
        hidden = np.zeros(values.shape, bool)
        for mask, column in zip(hidden.T, values.T, strict=True):
            if len(known := np.flatnonzero(~np.isnan(column))) >= 2:
                span = rng.choice(self.gap_lengths)
                draws = rng.random(self.length + 1) < self.mask_ratio
                mask[:] = draws[(np.arange(self.length) + rng.integers(span)) // span]
                if mask[known].all() or not mask[known].any():  # something to see, and something to fill
                    mask[rng.choice(known)] ^= True
        return {"past_values": np.where(hidden, np.nan, values), "labels": np.where(hidden, values, np.nan)}


class AnomalyWindows(Windows):
    """`past_values`, and as `labels` 1 at known anomalies, 0 at normal steps and NaN where nothing is known.

    Args:
        labels: for arrays, 0 or 1 for each step, in the form of `data`.
        label_column: for a table, the column that holds them.
    """

    def __init__(
        self,
        data: Any,
        length: int,
        *,
        labels: Any = None,
        label_column: Any = None,
        stride: int = 1,
        by_channel: bool = False,
        **options: Unpack[TableOptions],
    ) -> None:
        source = open_source(data, [] if label_column is None else [label_column], any_spacing=True, **options)
        super().__init__(source, length, stride, by_channel)
        _refuse_labels_beside_a_table(source, labels)
        self.labels = None if labels is None else open_source(labels)
        if label_column is not None and source.panel is None:
            self.labels = open_source(data, target=label_column)
        elif label_column is not None and source.panel is not None:
            frame = source.panel.table.frame
            (name,) = resolve(frame, label_column, "label_column")
            self.labels = Source.of(source.panel.spread(to_floats(frame[name])))
        if self.labels and (len(self.labels.channels) > 1 or not np.array_equal(self.labels.lengths, source.lengths)):
            raise ValueError("`labels` must hold one 0 or 1 for each step of each series")

    def _example(self, series: int, end: int, channels: slice) -> Example:
        flags = self._window(self.labels, series, end, EVERY)[:, 0] if self.labels else np.full(self.length, np.nan)
        return {"past_values": self._window(self.source, series, end, channels), "labels": flags}


class LabelledSeries:
    """Whole series as `past_values`, and the numbers of their classes as `labels`.

    Args:
        labels: for arrays, a class for each series.
        label_column: for a table, the column of classes; "label" or "class" if left out.
        classes: the classes in the order of their numbers. Give a test set those of its training set.
    """

    def __init__(
        self,
        data: Any,
        labels: Any = None,
        *,
        label_column: Any = None,
        classes: Sequence[Any] | None = None,
        **options: Unpack[TableOptions],
    ) -> None:
        names = ["label", "class"] if label_column is None else [label_column]
        self.source = source = open_source(data, names, any_spacing=True, **options)
        _refuse_labels_beside_a_table(source, labels)
        if labels is None and source.named:
            found = (
                matching(source.panel.table.frame, names) if source.panel else [n for n in names if n in data.features]
            )
            if not found:
                raise ValueError(f"the table has no column {' or '.join(map(repr, names))}; set `label_column`")
            labels = source.panel.labels(found[:1]) if source.panel else data.with_format(None)[found[0]][:]
        labels = np.asarray(labels)
        if labels.shape != source.lengths.shape or any(label is None or label != label for label in labels):
            raise ValueError(f"`labels` must hold one class for each of the {len(source.lengths):,} series")
        self.classes = np.unique(labels).tolist() if classes is None else np.asarray(classes).tolist()
        numbers = {label: number for number, label in enumerate(self.classes)}
        if unknown := [label for label in labels.tolist() if label not in numbers]:
            raise ValueError(f"the class {unknown[0]!r} is not among {listing(self.classes)}; add it to `classes`")
        self.labels = np.array([numbers[label] for label in labels.tolist()])
        self.indices, self.length = np.arange(len(labels)), int(source.lengths.max())

    @property
    def settings(self) -> dict[str, Any]:
        """The keywords with which `SymTimeForClassification.from_pretrained` fits these series."""
        return {
            "id2label": {number: str(label) for number, label in enumerate(self.classes)},
            "label2id": {str(label): number for number, label in enumerate(self.classes)},
            "label_values": self.classes,
            "num_input_channels": len(self.source.channels),
            "channel_names": list(map(str, self.source.channels)) if self.source.named else None,
        }

    def split(self, held_out: float, seed: int = 0) -> tuple[Self, Self]:
        """A training part and a random share of each class. Every class keeps a series to train on."""
        if not 0 < held_out < 1:
            raise ValueError(f"the held-out part is a share between 0 and 1, not {held_out}")
        order = np.random.default_rng(seed).permutation(self.indices)
        members = [order[self.labels[order] == number] for number in range(len(self.classes))]
        held = np.concatenate([some[: min(max(1, round(held_out * len(some))), len(some) - 1)] for some in members])
        if not len(held):
            raise ValueError("no class has two series, so none can be held out; give more labelled series")
        train, rest = copy.copy(self), copy.copy(self)
        train.indices, rest.indices = np.setdiff1d(self.indices, held), np.sort(held)
        return train, rest

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, index: int) -> Example:
        series = self.indices[index]
        values = self.source.read(series, 0, self.length)
        return for_trainer({"past_values": pad_left(values, self.length), "labels": int(self.labels[series])})


def pad_left(values: np.ndarray, length: int) -> np.ndarray:
    return np.concatenate([np.full((length - len(values), *values.shape[1:]), np.nan), values])


def _refuse_labels_beside_a_table(source: Source, labels: Any) -> None:
    if labels is not None and source.panel is not None and source.named:
        raise TypeError("a table's rows are sorted by id and time, so `labels` could be mismatched; use `label_column`")
