"""`Trainer` with SymTime's model card."""

from typing import Any

import torch
from transformers import Trainer

from symtime_hf.data.windows import LabelledSeries
from symtime_hf.hub.cards import write_card
from symtime_hf.hub.pushing import keep_private
from symtime_hf.models import SymTimeForClassification

_TIMINGS = ("runtime", "samples_per_second", "steps_per_second", "model_preparation_time")


class SymTimeTrainer(Trainer):
    """Trains as `Trainer` does. Its card, which `push_to_hub` uploads, has the task, the results and a snippet.

    A classifier with an untrained head is first fitted to a `LabelledSeries` in closed form, unless it comes with an
    optimizer, which holds the old head's weights.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        model = self.model
        fresh = isinstance(model, SymTimeForClassification) and model.head_name not in (
            model.config.trained_heads or ()
        )
        if fresh and self.optimizer is None and isinstance(self.train_dataset, LabelledSeries):
            model.fit(self.train_dataset)  # type: ignore[union-attr, operator]

    def prediction_step(self, model: Any, inputs: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        """`Trainer` reports no loss for a batch without labels, and anomaly detection needs none."""
        if getattr(self.model, "task", None) == "anomaly detection" and inputs.get("labels") is None:
            inputs = {**inputs, "labels": torch.full(inputs["past_values"].shape[:2], torch.nan)}
        return super().prediction_step(model, inputs, *args, **kwargs)

    def init_hf_repo(self, token: str | None = None, **options: Any) -> None:  # type: ignore[override]
        keep_private(self.args, token, options.get("private"))
        super().init_hf_repo(token, **options)

    def push_to_hub(self, commit_message: str | None = "End of training", **options: Any) -> Any:  # type: ignore[override]
        """As in `Trainer`, but a public repository is refused if a private one was asked for."""
        keep_private(self.args, options.get("token"), options.get("private"))
        return super().push_to_hub(commit_message, **options)

    def create_model_card(self, *_: Any, dataset: Any = None, tags: Any = None, **__: Any) -> None:  # type: ignore[override]
        """`dataset` names the data. Results are those that were logged for the weights now in the model."""
        if not self.is_world_process_zero():
            return
        model, state, args = self.accelerator.unwrap_model(self.model), self.state, self.args
        model = model.get_base_model() if hasattr(model, "get_base_model") else model
        if state.global_step:
            model.record_training()
            step = (args.load_best_model_at_end and state.best_global_step) or state.global_step
            settings = {"steps": step, "learning_rate": args.learning_rate, "batch_size": args.train_batch_size}
            record = {
                "dataset": dataset,
                "settings": settings,
                "before": self._scores(0),
                "results": self._scores(step),
            }
            model.config.finetuning = (model.config.finetuning or {}) | record
            model.config.save_pretrained(args.output_dir)
        write_card(model, str(args.output_dir), self.hub_model_id, [tags] if isinstance(tags, str) else tags or ())

    def _scores(self, step: int) -> dict[str, float]:
        """The first evaluation at that step; a later call of `evaluate` may have been on other data."""
        logs = (log for log in self.state.log_history if log["step"] == step and "eval_loss" in log)
        scores = {key.removeprefix("eval_"): value for key, value in next(logs, {}).items() if key.startswith("eval_")}
        return {name: value for name, value in scores.items() if name not in _TIMINGS}
