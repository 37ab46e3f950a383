"""What export refuses. The graphs themselves are tested among the integrations."""

import pytest

from symtime_hf.cli import main


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("forecast", "set --horizon"),
        ("impute --covariates 2", "--covariates is for forecasting"),
        ("forecast --horizon 3 --past-covariates -1", "--past-covariates must be"),
        ("forecast --horizon 3 --periods 7 0", "--periods must be"),
    ],
)
def test_a_wrong_option_is_named_and_nothing_is_written(tiny, tmp_path, capsys, arguments, message):
    assert main(["export", *arguments.split(), "--model", tiny, "--output", str(tmp_path / "model.onnx")]) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
