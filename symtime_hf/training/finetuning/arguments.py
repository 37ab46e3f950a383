"""Training on the device that a model is already on."""

import torch
from transformers import TrainingArguments

from symtime_hf.inference.distributed import is_launched


class OneDeviceArguments(TrainingArguments):
    """Without a launcher, `TrainingArguments` moves a model to the first GPU and splits batches over all of them."""

    chosen: torch.device | None = None

    def use(self, device: torch.device) -> None:
        if not is_launched() and self.distributed_state is not None:
            self.chosen = self.distributed_state.device = device
            if device.type == "cuda":
                torch.cuda.set_device(device)

    @property
    def device(self) -> torch.device:
        return self.chosen or super().device

    @property
    def n_gpu(self) -> int:
        return min(super().n_gpu, 1)
