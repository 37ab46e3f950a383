import pytest
import torch

from symtime_hf import SymTimeForImputation


def twins(batch):
    """Two channels of the same noise, with gaps: only the other channel can fill them."""
    truth = torch.randn(batch, 32, 1).expand(-1, -1, 2) * torch.tensor([1.0, -50.0])
    return truth.masked_fill(torch.rand(truth.shape) < 0.2, torch.nan), truth


def test_the_mixer_starts_idle_learns_from_the_other_channel_and_is_saved(tmp_path):
    torch.manual_seed(0)
    plain = SymTimeForImputation.from_pretrained("symtime-small")
    model = SymTimeForImputation.from_pretrained("symtime-small", mix_channels=True, num_input_channels=2)
    past, truth = twins(32)
    alone = plain(past).imputed_values
    torch.testing.assert_close(model(past).imputed_values, alone)

    model.config.refine = False  # so that only the mixer reads the other channel
    alone = model(past).imputed_values
    model.model.requires_grad_(False)
    optimizer = torch.optim.Adam(model.mixer.parameters(), 1e-2)
    for _ in range(40):
        gappy, whole = twins(8)
        model(gappy, labels=whole).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    model.save_pretrained(tmp_path)
    mixed = SymTimeForImputation.from_pretrained(tmp_path)(past).imputed_values
    assert (mixed - truth).abs().mean() < 0.75 * (alone - truth).abs().mean()
    torch.testing.assert_close(mixed[~past.isnan()], truth[~past.isnan()])
    with pytest.raises(ValueError, match="num_input_channels is 2"):
        model(past[..., :1])
