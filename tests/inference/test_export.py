"""What export refuses. The graphs themselves are tested among the integrations."""

from symtime_hf.cli import main


def test_a_missing_horizon_is_named_and_nothing_is_written(tiny, tmp_path, capsys):
    assert main(["export", "--model", tiny, "--output", str(tmp_path / "model.onnx")]) == 2
    assert "set --horizon" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
