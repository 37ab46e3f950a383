"""Model cards."""

import html
import math
import os
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from huggingface_hub import CardData, EvalResult, ModelCard, ModelCardData

from symtime_hf.storage import atomic

CARD = "README.md"
TAGS = ["symtime", "time-series"]
_BEGIN, _END = "<!-- symtime_hf: written at each push -->", "<!-- symtime_hf: end; text outside is kept -->"
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_SETTINGS = (
    "head",
    "loss",
    "context_length",
    "prediction_length",
    "num_hidden_layers",
    "patch_stride",
    "freeze_encoder",
)
_CALLS = {
    "forecasting": "print(pipe.forecast(series, {horizon}).median)",
    "imputation": "series[100:110] = np.nan\nprint(pipe.impute(series)[100:110])",
    "anomaly detection": "series[300] += 5\nprint(pipe.detect(series).scores.argmax())",
    "classification": "print(pipe.classify([np.tile(series[:, None], {channels})]))",
}
_BODY = """# {title}

A SymTime model for time-series {task}{origin}.{form}

SymTime (NeurIPS 2025) is an encoder pre-trained on synthetic series and their formulas. The Python package
`symtime_hf` is an independent implementation of it.

## Use

The package is not on PyPI. Install it with `pip install {package}` in a clone of its repository.

```python
import numpy as np
from symtime_hf import SymTimePipeline

pipe = SymTimePipeline.from_pretrained({source!r})
series = np.sin(np.arange(480) / 4)
{call}
```

To train it further, load it with `{model_class}.from_pretrained`.

## Settings

{settings}

## Results

{results}
"""


def make_card(model: Any, source: str, tags: Sequence[str] = ()) -> ModelCard:
    """The card of a model that users will load as `source`."""
    model.record_training()
    is_adapter = hasattr(model, "peft_config")
    config, task = model.config, getattr(model, "task", "forecasting")
    record, title = config.finetuning or {}, Path(source).name
    base, results = record.get("base_model"), record.get("results") or {}
    dataset = str(record.get("dataset") or "custom").encode(errors="replace").decode()  # a file's name may be no text
    settings = {name: getattr(config, name) for name in _SETTINGS}
    if task == "classification":
        settings |= {"head": "linear", "context_length": None, "classes": ", ".join(config.id2label.values())}
    settings |= {"trained_heads": ", ".join(config.trained_heads or ["none"]), **record.get("settings", {})}
    rows = [(name, record.get("before", {}).get(name, ""), value) for name, value in results.items()]
    outcome = (
        f"On the validation part of the data ({_plain(dataset)}):\n\n{_table(('Metric', 'Before', 'After'), rows)}"
    )
    body = _BODY.format(
        title=_plain(title),
        task=task,
        origin=f", fine-tuned from {_plain(base)}" if base else "",
        form=" It is stored as a LoRA adapter, which loading merges into its base weights." if is_adapter else "",
        package='".[peft]"' if is_adapter else ".",
        source=source,
        call=_CALLS[task].format(horizon=config.prediction_length or 24, channels=config.num_input_channels),
        model_class=type(model).__name__,
        settings=_table(("Setting", "Value"), [row for row in settings.items() if row[1] is not None]),
        results=outcome if results else "None were recorded for these weights.",
    )

    task_type = f"time-series-{task.replace(' ', '-')}"
    data = ModelCardData(
        library_name="peft" if is_adapter else "symtime_hf",  # `Trainer` lets only peft's cards have the last word
        model_name=title,
        pipeline_tag=task_type if task == "forecasting" else None,  # the Hub has no tag for the other tasks
        base_model=base if base and _HUB_ID.fullmatch(base) else None,
        tags=[*TAGS, *tags],
        eval_results=[
            EvalResult(task_type, _identifier(dataset), dataset, name, float(value), dataset_split="validation")
            for name, value in results.items()
            if math.isfinite(value)
        ]
        or None,
    )
    return ModelCard(f"---\n{data.to_yaml()}\n---\n{body}")


def bundled_card(folder: Path) -> ModelCard:
    """The card of a bundled checkpoint, with its links to the package's pages in words: the Hub has no such pages."""
    text = (folder / CARD).read_text("utf-8")
    return ModelCard(re.sub(r"\[([^]]+)]\((?:\.\./)+([^)#]+)[^)]*\)", r"\1 (`\2` in the package's repository)", text))


def merge_cards(card: ModelCard, earlier: ModelCard | None) -> ModelCard:
    """`card` between two markers, with what a person wrote in the `earlier` one: metadata, and text outside them."""
    own = card.data.to_dict()
    theirs, text = (earlier.data.to_dict(), earlier.text.strip()) if earlier else ({}, "")
    data = {key: value for key, value in theirs.items() if key not in ("model-index", "pipeline_tag", "base_model")}
    kept = [tag for tag in theirs.get("tags", []) if not tag.startswith("base_model:")]  # peft's may be a local path
    data |= own | {"tags": list(dict.fromkeys([*own["tags"], *kept]))}
    before, _, rest = text.partition(_BEGIN)
    parts = [before.strip(), f"{_BEGIN}\n\n{card.text.strip()}\n\n{_END}", rest.partition(_END)[2].strip()]
    return ModelCard(f"---\n{CardData(**data).to_yaml()}\n---\n\n" + "\n\n".join(filter(None, parts)) + "\n")


def write_card(
    model: Any,
    folder: str | os.PathLike[str],
    repo_id: str | None = None,
    tags: Sequence[str] = (),
    into: Path | None = None,
) -> None:
    """Bring the card in `folder` up to date. With `into`, the new card goes to that folder instead."""
    path, card = Path(folder, CARD), make_card(model, repo_id or Path(folder).resolve().name, tags)
    card = merge_cards(card, ModelCard.load(path) if path.is_file() else None)
    with atomic(Path(into or folder, CARD)) as scratch:
        card.save(scratch)


def _identifier(name: str) -> str:
    """The Hub refuses a card whose data set has an id with other than ASCII letters, digits, `_`, `-` and `.`."""
    letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return "-".join(re.findall(r"\w+", letters)) or "custom"


def _plain(value: Any) -> str:
    """A value as Markdown that shows it and does nothing else."""
    text = f"{value:.4g}" if isinstance(value, float) else " ".join(str(value).split())
    return re.sub(r"([\\`*\[\]|#~$]|\b_|_\b)", r"\\\1", html.escape(text, quote=False))


def _table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    return "\n".join(f"| {' | '.join(map(_plain, row))} |" for row in [header, ["---"] * len(header), *rows])
