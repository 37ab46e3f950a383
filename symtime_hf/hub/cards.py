"""Model cards, and pushing to the Hub."""

import html
import os
import re
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from huggingface_hub import CardData, CommitInfo, EvalResult, HfApi, ModelCard, ModelCardData
from huggingface_hub.errors import HfHubHTTPError, HTTPError, RemoteEntryNotFoundError
from torch import distributed

from symtime_hf.models.configuration import BUNDLED

TAGS = ["symtime", "time-series"]
_BEGIN, _END = "<!-- symtime_hf: written at each push -->", "<!-- symtime_hf: end; text outside is kept -->"
# Left in the repository, the files of an earlier push could be loaded in place of the new ones.
WEIGHT_FILES = ["model*.safetensors", "model.safetensors.index.json", "adapter_*"]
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

A SymTime model for time-series {task}{origin}.

SymTime (NeurIPS 2025) is an encoder pre-trained on synthetic series and their formulas. The Python package
`symtime_hf` is an independent implementation of it.

## Use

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


def make_card(model: Any, source: str, earlier: ModelCard | None = None, tags: Sequence[str] = ()) -> ModelCard:
    """The card of a model that users will load as `source`. What a person wrote in an `earlier` card is kept."""
    config, task = model.config, getattr(model, "task", "forecasting")
    record, title = config.finetuning or {}, Path(source).name
    base, dataset, results = record.get("base_model"), record.get("dataset") or "custom", record.get("results") or {}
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
        source=source,
        call=_CALLS[task].format(horizon=config.prediction_length or 24, channels=config.num_input_channels),
        model_class=type(model).__name__,
        settings=_table(("Setting", "Value"), [row for row in settings.items() if row[1] is not None]),
        results=outcome if results else "None were recorded for these weights.",
    )

    task_type = f"time-series-{task.replace(' ', '-')}"
    own = ModelCardData(
        library_name="symtime_hf",
        model_name=title,
        pipeline_tag=task_type if task == "forecasting" else None,  # the Hub has no tag for the other tasks
        base_model=base if base and base not in BUNDLED and "/" in base else None,
        eval_results=[
            EvalResult(task_type, re.sub(r"\W+", "-", dataset), dataset, name, value, dataset_split="validation")
            for name, value in results.items()
        ]
        or None,
    )
    theirs, text = (earlier.data.to_dict(), earlier.text.strip()) if earlier else ({}, "")
    data = {key: value for key, value in theirs.items() if key not in ("model-index", "pipeline_tag", "base_model")}
    kept = [tag for tag in theirs.get("tags", []) if not tag.startswith("base_model:")]  # peft's may be a local path
    data |= own.to_dict() | {"tags": list(dict.fromkeys([*TAGS, *kept, *tags]))}
    before, _, rest = text.partition(_BEGIN)
    parts = [before.strip(), f"{_BEGIN}\n\n{body}\n{_END}", rest.partition(_END)[2].strip()]
    return ModelCard(f"---\n{CardData(**data).to_yaml()}\n---\n\n" + "\n\n".join(filter(None, parts)) + "\n")


def write_card(
    model: Any, folder: str | os.PathLike[str], repo_id: str | None = None, tags: Sequence[str] = ()
) -> None:
    if not is_first_process():
        return
    path, source = Path(folder, "README.md"), repo_id or Path(folder).resolve().name
    make_card(model, source, ModelCard.load(path) if path.is_file() else None, tags).save(path)


def push(
    model: Any,
    repo_id: str,
    save: Callable[[str], object],
    *,
    private: bool | None = None,
    token: str | bool | None = None,
    revision: str | None = None,
    tags: Sequence[str] | str | None = None,
    commit_message: str | None = None,
    commit_description: str | None = None,
    create_pr: bool = False,
) -> CommitInfo | None:
    """Upload what `save` writes to a folder, with a card, as one commit: a broken upload changes nothing.

    The options are those of `PreTrainedModel.push_to_hub`. A card that `save` writes is used as it is.
    Of several launched processes, the first pushes.
    """
    if not is_first_process():
        return None
    api = HfApi(token=token)
    with tempfile.TemporaryDirectory() as folder:
        save(folder)
        try:
            repo_id = api.create_repo(repo_id, private=private, exist_ok=True).repo_id
            if revision is not None and not revision.startswith("refs/pr"):
                api.create_branch(repo_id, branch=revision, exist_ok=True)
            if not (path := Path(folder, "README.md")).exists():
                earlier = None
                with suppress(RemoteEntryNotFoundError):
                    earlier = ModelCard.load(api.hf_hub_download(repo_id, path.name, revision=revision))
                make_card(model, repo_id, earlier, [tags] if isinstance(tags, str) else tags or ()).save(path)
            return api.upload_folder(
                repo_id=repo_id,
                folder_path=folder,
                revision=revision,
                delete_patterns=WEIGHT_FILES,
                commit_message=commit_message or f"Upload {type(model).__name__}",
                commit_description=commit_description,
                create_pr=create_pr,
            )
        except (HTTPError, RuntimeError) as error:
            refused = isinstance(error, HfHubHTTPError) and error.response.status_code in (401, 403)
            remedy = "log in with a token that may write there (hf auth login)" if refused else "push again"
            raise OSError(f"No files reached {repo_id}; {remedy}. Cause: {' '.join(str(error).split())}") from error


def is_first_process() -> bool:
    """Among launched processes, only there does `save_pretrained` write weights."""
    return not distributed.is_initialized() or distributed.get_rank() == 0


def _plain(value: Any) -> str:
    """A value as Markdown that shows it and does nothing else."""
    text = f"{value:.4g}" if isinstance(value, float) else " ".join(str(value).split())
    return re.sub(r"([\\`*\[\]|#~$]|\b_|_\b)", r"\\\1", html.escape(text, quote=False))


def _table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    return "\n".join(f"| {' | '.join(map(_plain, row))} |" for row in [header, ["---"] * len(header), *rows])
