"""The paper's benchmarks, on made-up files in the public layouts and a tiny model."""

import io
import json
import lzma

import numpy as np
import pandas as pd
import pytest
import torch

from symtime_hf import SymTimeConfig, SymTimeForForecasting, SymTimeModel
from symtime_hf.cli import main
from symtime_hf.evaluation.benchmarks import TASKS, Options, long_term, paper, sweep
from symtime_hf.evaluation.benchmarks.files import read_anomalies, read_split

QUICK = {"steps": 2, "batch_size": 4, "validation_examples": 4}
SETS = {
    "long-term": "Weather",
    "short-term": "Yearly",
    "classification": "Handwriting",
    "imputation": "Weather",
    "anomaly": "MSL",
}


def waves(rng, rows, channels):
    return 5 + np.sin(np.arange(rows)[:, None] / 3 + np.arange(channels)) + rng.normal(0, 0.1, (rows, channels))


def write_data(root, test_shift=0.0):
    """`test_shift` changes the test parts alone."""
    rng = np.random.default_rng(0)

    def path(name):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        return root / name

    table = waves(rng, 1000, 2)
    table[800:] += test_shift * np.arange(200)[:, None]
    for name in ("exchange_rate.csv", "weather.csv.xz"):
        pd.DataFrame(table).to_csv(path(f"forecasting/{name}"))
    years = pd.DataFrame(waves(rng, 36, 5).T)
    years.iloc[:, :30].mask(np.arange(30) >= np.array([[20], [30], [25], [30], [28]])).to_csv(
        path("m4/Yearly-train.csv")
    )
    (years.iloc[:, 30:] + test_shift).to_csv(path("m4/Yearly-test.csv"))
    for part, shift in (("TRAIN", 0), ("TEST", test_shift)):
        cases = [(np.sin(np.arange(40) / n) + rng.normal(shift, 0.1, 40), n) for n in (1, 5) * 6]
        lines = "".join(f"{','.join(map(str, x))}:c{n}\n" for x, n in cases)
        path(f"classification/Handwriting/Handwriting_{part}.ts").write_text(f"@classLabel true c1 c5\n@data\n{lines}")
    names = ["M-2", "M-1", "P-2", "P-2"]
    labels = {"chan_id": names, "spacecraft": "MSL", "anomaly_sequences": json.dumps([[150, 159]])}
    pd.DataFrame(labels).to_csv(path("anomaly/SMAP_MSL/labeled_anomalies.csv"))
    for name in names[:2]:
        for part in ("train", "test"):
            values = np.c_[waves(rng, 330, 1), np.zeros(330)]
            values[150:160, 0] += (part == "test") * (20 + test_shift)
            with lzma.open(path(f"anomaly/SMAP_MSL/{part}/{name}.npy.xz"), "wb") as file:
                np.save(file, values)
    return root


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_data(tmp_path_factory.mktemp("data"))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("private") / "tiny"
    SymTimeModel(SymTimeConfig.of_size("tiny", trained_heads=["forecast", "reconstruction"])).save_pretrained(folder)
    return str(folder)


def command(capsys, *words):
    status, (out, err) = main(["benchmark", *map(str, words)]), capsys.readouterr()
    return (pd.read_csv(io.StringIO(out)) if status == 0 else status), err


@pytest.mark.parametrize("task", TASKS)
def test_fine_tuning_never_sees_the_test_part(task, data, model, tmp_path, monkeypatch):
    from symtime_hf.evaluation.benchmarks import protocol

    tuned, tune = [], protocol.tune
    monkeypatch.setattr(protocol, "tune", lambda *given: tuned.append(tune(*given)) or tuned[-1])
    options = Options(horizons=[24], mask_ratios=[0.25], settings=QUICK)
    for root in (data, write_data(tmp_path, test_shift=3)):
        (row,) = sweep(task, root, [SETS[task]], options, model=model)
        assert all(np.isfinite(value) for value in row.values() if isinstance(value, float))
    assert tuned[0].config.finetuning == tuned[1].config.finetuning
    torch.testing.assert_close(tuned[0].state_dict(), tuned[1].state_dict(), rtol=0, atol=0)


def test_every_long_term_window_is_scored_as_the_model_class_forecasts_it(data, model, capsys):
    rows, _ = command(
        capsys,
        "long-term",
        "--data-dir",
        data,
        "--dataset",
        "exchange",
        "--horizon",
        8,
        96,
        "--zero-shot",
        "--model",
        model,
    )
    raw = pd.read_csv(data / "forecasting/exchange_rate.csv", index_col=0).to_numpy()
    values = torch.tensor((raw - raw[:700].mean(0)) / raw[:700].std(0))
    for row in rows.itertuples():
        windows = values[800 - 96 :].unfold(0, 96 + row.horizon, 1).mT
        network = SymTimeForForecasting.from_pretrained(model, prediction_length=row.horizon)
        misses = (network(windows[:, :96]).prediction_outputs - windows[:, 96:]).detach().numpy()
        assert row.windows == len(windows) == 201 - row.horizon
        assert (row.mse, row.mae) == pytest.approx((np.square(misses).mean(), np.abs(misses).mean()), rel=0.02)
    assert np.isnan(rows["paper_mse"][0]) and rows["paper_mse"][1] == 0.084
    assert set(rows["model"]) == {"tiny"}


def test_a_model_with_a_daily_cycle_is_scored_on_all_its_channels_at_once(data, model, monkeypatch):
    tuned, tune = [], long_term._tuned
    monkeypatch.setattr(long_term, "_tuned", lambda *given: tuned.append(tune(*given)) or tuned[-1])
    (row,) = sweep("long-term", data, ["Weather"], Options(horizons=[24], settings=QUICK), model=model)
    windows = torch.tensor(read_split(data, "Weather").values[800 - 96 :]).unfold(0, 96 + 24, 1).mT
    misses = tuned[0](windows[:, :96]).prediction_outputs - windows[:, 96:]
    assert tuned[0].config.cycle_length == 144 and row["windows"] == len(windows)
    assert row["mse"] == pytest.approx(misses.square().mean().item(), rel=0.02)


def test_forecasts_that_share_a_pass_cover_each_origin_once_and_do_not_see_ahead(model):
    network = SymTimeForForecasting.from_pretrained(model, context_length=640, prediction_length=20)
    series = torch.tensor(waves(np.random.default_rng(0), 1300, 1)[:, 0])

    def forecasts(series):
        origins, medians = map(
            torch.cat, zip(*long_term._forecasts(network, series[None], range(900, 1281)), strict=True)
        )
        assert sorted(origins.tolist()) == list(range(900, 1281))
        return medians[origins.argsort()]

    before, after = forecasts(series), forecasts(torch.cat([series[:1000], 9 - series[1000:]]))
    torch.testing.assert_close(after[:101], before[:101], rtol=0, atol=1e-3)
    assert (after[101] - before[101]).abs().max() > 0.01


def test_a_sweep_goes_on_where_it_stopped_and_other_settings_are_measured_anew(data, model, tmp_path, monkeypatch):
    def rows(seed=0):
        options = Options(zero_shot=True, contexts=[32, 48], horizons=[8], seed=seed)
        return sweep("long-term", data, ["Exchange"], options, model=model, output=tmp_path / "rows.csv")

    first, contexts, forecasts = next(rows()), set(), long_term._forecasts
    monkeypatch.setattr(
        long_term, "_forecasts", lambda m, *a: contexts.add(m.config.context_length) or forecasts(m, *a)
    )
    assert next(rows()) == first
    assert len(list(rows())) == 2 and contexts == {48}
    assert len(list(rows(seed=1))) == 2 and len(pd.read_csv(tmp_path / "rows.csv")) == 4


@pytest.mark.parametrize("options", [Options(zero_shot=True), Options(settings=QUICK)])
def test_anomalies_are_found_and_chance_is_shown_beside(data, model, options):
    (row,) = sweep("anomaly", data, ["MSL"], options, model=model)
    assert row["entities"] == 2 and row["paper_adjusted_f1"] == 0.8177
    assert row["adjusted_f1"] >= row["f1"] > row["random_f1"]
    assert row["vus_pr"] > row["random_vus_pr"]


def test_the_other_anomaly_layouts_are_read(tmp_path):
    values, labels = waves(np.random.default_rng(0), 30, 3), np.arange(30) % 7 == 0
    for folder in ("PSM", "SWaT", "SMD/train", "SMD/test", "SMD/test_label"):
        (tmp_path / "anomaly" / folder).mkdir(parents=True)
    for part, table in {"train": values, "test": values, "test_label": labels * 1}.items():
        pd.DataFrame(table).to_csv(tmp_path / f"anomaly/PSM/{part}.csv")
        np.savetxt(tmp_path / f"anomaly/SMD/{part}/machine-1-1.txt", table, delimiter=",")
    for name in ("swat_train2", "swat2"):
        pd.DataFrame(np.c_[values, labels]).to_csv(tmp_path / f"anomaly/SWaT/{name}.csv", index=False)
    for name in ("PSM", "SWaT", "SMD"):
        ((train, test, read),) = read_anomalies(tmp_path, name)
        np.testing.assert_allclose([train, test], [values, values])
        np.testing.assert_array_equal(read, labels)


def test_the_splits_give_the_window_counts_of_table_15(tmp_path):
    (tmp_path / "forecasting").mkdir()
    sets = {"ETTh1": ("ETTh1", 17_420, (8545, 2881, 2881)), "Traffic": ("traffic", 17_544, (12_185, 1757, 3509))}
    for name, (file, rows, counts) in sets.items():
        pd.Series(range(rows)).to_csv(tmp_path / f"forecasting/{file}.csv")
        table = read_split(tmp_path, name)
        assert (table.validation - 95, table.held_out + 1, len(table.values) - table.test + 1) == counts


def test_the_papers_rows_average_to_its_summaries():
    for (name, context), mean in {("ETTh2", 96): 0.365, ("Weather", 96): 0.247, ("ETTm1", 336): 0.350}.items():
        assert np.mean(paper.LONG_TERM[name, context], 0)[0] == pytest.approx(mean, abs=1e-3)
    assert np.mean(list(paper.IMPUTATION.values()), (0, 1))[0] == pytest.approx(0.049, abs=1e-3)
    assert np.mean(list(paper.ACCURACY.values())) == pytest.approx(0.749, abs=1e-3)


def test_sets_that_the_folder_lacks_are_named_and_the_rest_are_run(data, model, capsys):
    rows, err = command(capsys, "short-term", "--data-dir", data, "--zero-shot", "--model", model)
    assert rows["dataset"].tolist() == ["Yearly"]
    assert "m4/Daily-train.csv" in err


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["long-term", "--dataset", "Traffic"], "forecasting/traffic.csv"),
        (["anomaly", "--dataset", "SMD"], "SMD/train/machine-1-1.txt"),
        (["long-term", "--dataset", "ETTh3"], "choose from ETTh1"),
        (["long-term", "--dataset", "Exchange", "--horizon", 720], "shorter than a horizon"),
        (["long-term", "--horizon", 0], "--horizon must be"),
        (["imputation", "--mask-ratio", 25], "between 0 and 1"),
        (["anomaly", "--horizon", 96], "is for long-term"),
        (["anomaly", "--set", "epochs=3"], "epochs"),
        (["anomaly", "--set", "steps=0"], "steps"),
        (["anomaly", "--set", "steps=3", "--zero-shot"], "--zero-shot"),
        (["anomaly", "--output", "rows.xlsx"], ".csv"),
    ],
)
def test_bad_input_gets_one_line(data, model, capsys, words, cause):
    status, err = command(capsys, *words, "--data-dir", data, "--model", model)
    assert status == 2
    (line,) = err.splitlines()
    assert cause in line


def test_a_file_of_something_else_is_not_overwritten(data, capsys):
    before = (path := data / "forecasting/exchange_rate.csv").read_bytes()
    status, err = command(capsys, "long-term", "--data-dir", data, "--output", path)
    assert status == 2 and "something other" in err and path.read_bytes() == before
