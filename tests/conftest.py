import gc
import os

os.environ["HF_HUB_OFFLINE"] = "1"  # before anything imports the Hub's client

import numpy as np
import pytest
import torch
from accelerate.state import AcceleratorState

from symtime_hf import SymTimeConfig, SymTimeForPreTraining, SymTimeModel, SymTimePipeline, SymTimeTokenizer

HEADS = ["detection", "forecast", "reconstruction"]


def pytest_unconfigure():
    gc.unfreeze()  # commands freeze what is imported, which Triton would report as leaks


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """A pre-training checkpoint with random weights, whose heads claim to be trained."""
    folder = tmp_path_factory.mktemp("models") / "tiny"
    torch.manual_seed(0)
    config = SymTimeConfig.of_size("tiny", context_length=64, history_length=64, trained_heads=HEADS)
    SymTimeForPreTraining(config).save_pretrained(folder)
    SymTimeTokenizer().save_pretrained(folder)
    return str(folder)


@pytest.fixture
def waves():
    """(400, 2)."""
    time = np.arange(400)[:, None]
    return np.sin(2 * np.pi * time / [12, 7]) * [1, 30] + np.random.default_rng(0).normal(0, 0.05, (400, 2))


@pytest.fixture(autouse=True)
def fresh_accelerate():
    """Accelerate keeps one precision for a process, and the next test may want another."""
    yield
    AcceleratorState._reset_state(True)


@pytest.fixture(scope="session")
def pipe():
    return SymTimePipeline.from_pretrained("symtime-small")


@pytest.fixture(scope="session")
def untrained():
    """Random weights, for what is computed in closed form and for showing that the rest was learned."""
    torch.manual_seed(0)
    return SymTimePipeline(SymTimeModel(SymTimeConfig.of_size("tiny", trained_heads=HEADS)))


@pytest.fixture
def rng():
    return np.random.default_rng(0)
