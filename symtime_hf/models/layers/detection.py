"""The head that weighs the evidence of anomalies, step by step."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from symtime_hf.anomaly_kinds import ANOMALY_KINDS
from symtime_hf.models.devices import without_autocast
from symtime_hf.models.features.anomalies.contrast import NUM_CAUSAL_FEATURES, NUM_FEATURES, NUM_TRAITS, plain_distance
from symtime_hf.models.features.anomalies.views import CAUSAL_VIEWS, VIEWS
from symtime_hf.models.features.scaling import running_total

SPANS = (5, 17, 65, 257, 1025)
SIGNALS, WIDTH = 8, 32  # the first signal is the plain distance from the reference
_VALUES_AT_ONCE = 2**15


class Weigher(nn.Module):
    """Condenses each step's evidence into a few signals, and judges a step by theirs, its neighbours' and its peers'.

    The traits of a series decide how much each view counts in it, but no weight on evidence is negative. A free
    network fits synthetic faults better, and real ones worse.
    """

    def __init__(self, causal: bool) -> None:
        super().__init__()
        self.causal = causal
        views, features = (len(CAUSAL_VIEWS), NUM_CAUSAL_FEATURES) if causal else (len(VIEWS), NUM_FEATURES)
        self.views = nn.Embedding(views, WIDTH // 2)
        self.traits = nn.Linear(NUM_TRAITS, WIDTH // 2)
        self.gates = nn.Linear(WIDTH // 2, features)
        self.shift = nn.Linear(WIDTH // 2, WIDTH)
        self.mix = nn.Linear(features * views, WIDTH, bias=False)
        self.condense = nn.Linear(WIDTH, SIGNALS - 1)

        self.own = nn.Linear(SIGNALS * (1 + len(SPANS)), WIDTH)
        self.peers = nn.Linear(SIGNALS * (1 + len(SPANS)), WIDTH, bias=False)
        self.setting = nn.Linear(3 if causal else 3 + 2 * SIGNALS, WIDTH, bias=False)
        self.logit = nn.Linear(WIDTH, 1)
        # Zero until fine-tuning, where labels may say that some evidence speaks against a fault.
        self.correction = nn.Linear(SIGNALS * (1 + len(SPANS)), 1, bias=False)
        self.correction.initial_gain = 0.0  # type: ignore[assignment]
        self.kinds = nn.Sequential(nn.Linear(features * views, WIDTH), nn.ReLU(), nn.Linear(WIDTH, len(ANOMALY_KINDS)))

    @without_autocast
    def read(self, features: Iterable[Tensor], traits: Tensor, name_kinds: bool = True) -> tuple[Tensor, Tensor]:
        """Signals (rows, SIGNALS, time), and each step's likeliest kind of fault (rows, time).

        `features` are (rows, features * views, steps), for one stretch after another.
        """
        described = F.gelu(self.traits(traits.to(self.traits.weight.dtype)) + self.views.weight)
        mix = self.mix.weight.abs() / 2 * self.gates(described).sigmoid().mT.flatten(1)[:, None]
        shift, signals, kinds = self.shift(described.mean(1))[..., None], [], []
        for stretch in (x.to(mix.dtype) for x in features):
            weighed = _along(self.condense.weight.abs(), _bend(torch.baddbmm(shift - 1, mix, stretch)))
            signals.append(
                torch.cat([plain_distance(stretch, traits, self.causal), weighed + self.condense.bias[:, None]], 1)
            )
            kinds.append(self.kinds(stretch.mT).argmax(2) if name_kinds else stretch.new_zeros(len(stretch), 0))
        return torch.cat(signals, 2), torch.cat(kinds, 1).char()

    @without_autocast
    def forward(self, signals: Tensor, started: Tensor, with_reference: bool, count: int | None = None) -> Tensor:
        """Logits (batch, channels, count) of a fault, for the last steps of `signals` (batch, channels, SIGNALS, time).

        `started` (batch, 1, time) is false on padding.
        """
        weight, last = started[:, None].to(signals.dtype), slice(-count if count else 0, None)
        channels, peers = signals.shape[1], signals.new_zeros(())
        if channels > 1:
            peers = _along(self.peers.weight.abs() / 3, self._spans(signals.mean(1, keepdim=True), weight, last))
        facts = signals.new_tensor([with_reference, math.log(channels) / 2, channels > 1])
        at_once = channels if torch.compiler.is_exporting() else max(1, _VALUES_AT_ONCE // started.numel())
        logits = []
        for some in signals.split(at_once, 1):
            spans, setting = self._spans(some, weight, last), facts.expand(*some.shape[:2], -1)
            if not self.causal:  # how the series' other peaks compare
                peaks = spans[:, :, SIGNALS : 3 * SIGNALS].detach().masked_fill(weight == 0, -1e3).amax(3)
                setting = torch.cat([setting, peaks], 2)
            shift = (self.own.bias + self.setting(setting))[..., None]
            hidden = _bend(_along(self.own.weight.abs() / 3, spans) + peers + shift)
            logits.append(_along(self.logit.weight.abs() / 3, hidden) + _along(self.correction.weight, spans))
        return torch.cat(logits, 1)[:, :, 0] + self.logit.bias

    def _spans(self, signals: Tensor, weight: Tensor, last: slice) -> Tensor:
        """The signals, and their means over each span: before a step, or around it."""
        total, count = (running_total(x.double()) for x in (signals * weight, weight))
        time = torch.arange(1, total.shape[3], device=total.device)[last]
        spans = time.new_tensor(SPANS)[:, None]
        end = time + (0 * spans if self.causal else spans // 2)
        edges = torch.cat([end, end - spans]).clamp(0, signals.shape[3]).flatten()

        def within(running: Tensor) -> Tensor:
            later, earlier = running.gather(3, edges.expand(*running.shape[:3], -1)).chunk(2, 3)
            return (later - earlier).to(signals.dtype).unflatten(3, (len(SPANS), -1))

        means = (within(total) / within(count).clamp_min(1)).transpose(2, 3)
        return torch.cat([signals[:, :, None, :, last], means], 2).flatten(2, 3)


def _along(weight: Tensor, x: Tensor) -> Tensor:
    """A linear map of the last axis but one, without a copy of `x`."""
    return weight.expand(*x.shape[:-2], -1, -1) @ x


def _bend(x: Tensor) -> Tensor:
    """Half the units bend up and half level off, so that positive weights can express both "any of" and "all of"."""
    rising, levelling = x.chunk(2, -2)
    return torch.cat([F.relu(rising), levelling.clamp_max(1)], -2)


class DetectionHead(nn.Module):
    """One weigher sees a whole series, and the other only what came before each step."""

    def __init__(self) -> None:
        super().__init__()
        self.hindsight, self.streaming = Weigher(causal=False), Weigher(causal=True)
