"""Saving a model into a folder that holds another."""

import pytest
import torch
from torch.testing import assert_close

import symtime_hf as st
from tests.disks import files_in, full_disk

WAYS = {
    "whole": lambda model, folder: model.save_pretrained(folder),
    "sharded": lambda model, folder: model.save_pretrained(folder, max_shard_size="100KB"),
    "pipeline": lambda model, folder: st.SymTimePipeline(model).save_pretrained(folder),
    "adapter": lambda model, folder: st.add_lora(model, init_lora_weights=False).save_pretrained(folder),
}


def model_of(tiny, scale):
    model = st.SymTimeForForecasting.from_pretrained(tiny, prediction_length=scale)
    with torch.no_grad():
        model.model.encoder.layers[0].up.weight.mul_(scale)
    return model


def save(way, tiny, scale, folder):
    torch.manual_seed(scale)
    WAYS[way](model_of(tiny, scale), folder)


@pytest.mark.parametrize("first", WAYS)
@pytest.mark.parametrize("second", WAYS)
def test_the_later_model_is_the_one_that_loads(tiny, tmp_path, first, second):
    used, fresh, mine = tmp_path / "used", tmp_path / "fresh", ["adapter_notes.txt", "model_backup.safetensors"]
    save(first, tiny, 2, used)
    for name in mine:
        (used / name).touch()
    for folder in (used, fresh):
        save(second, tiny, 3, folder)
    assert {*files_in(used), "README.md"} == {*files_in(fresh), "README.md", *mine}
    assert_close(*(st.SymTimeForForecasting.from_pretrained(folder).state_dict() for folder in (used, fresh)))


@pytest.mark.parametrize("way", WAYS)
def test_a_full_disk_leaves_the_earlier_model(tiny, tmp_path, way):
    save("sharded", tiny, 2, tmp_path)
    before = files_in(tmp_path)
    with pytest.raises(OSError, match="cannot write") as failure, full_disk(50_000):
        save(way, tiny, 3, tmp_path)
    assert ".symtime-" not in str(failure.value)
    assert files_in(tmp_path) == before


def test_a_variant_goes_beside_the_weights(tiny, tmp_path):
    save("whole", tiny, 2, tmp_path)
    model_of(tiny, 2).half().save_pretrained(tmp_path, variant="half")
    assert set(files_in(tmp_path)) == {"config.json", "model.safetensors", "model.half.safetensors"}
