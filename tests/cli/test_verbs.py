import io
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from symtime_hf.cli import main

CO2 = Path(__file__).parents[2] / "examples" / "data" / "co2.csv"
PNG = b"\x89PNG"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("co2.csv").write_bytes(CO2.read_bytes())

    def run(command):
        verb, *arguments = command.split()
        status = main([verb, "--model", "symtime-small", *arguments])
        return status, *capsys.readouterr()

    return run


def test_a_forecast_prints_dated_rows_and_draws(run):
    status, out, err = run("forecast co2.csv --horizon 12 --plot f.png")
    table = pd.read_csv(io.StringIO(out))
    assert (status, err, list(table)) == (0, "", ["month", "target", "mean", "0.1", "0.5", "0.9"])
    assert table["month"].tolist() == [f"2002-{month:02}-01" for month in range(1, 13)]
    assert table["0.5"].between(365, 380).all()
    assert Path("f.png").read_bytes().startswith(PNG)


def test_a_terminal_gets_an_aligned_table_without_control_characters(run, monkeypatch):
    Path("a.csv").write_text("t,\x1b[2Jy\n1,5\n2,5\n")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    lines = run("forecast a.csv --horizon 1")[1].splitlines()
    assert lines[1].split()[:2] == ["3", "?[2Jy"]
    assert len(lines[0]) == len(lines[1])


@pytest.mark.parametrize(
    ("verb", "rows", "column"),
    [
        ("backtest --horizon 12", 2, "mase"),
        ("backtest --horizon 12 --cumulative --holidays US", 2, "bias"),
        ("forecast --horizon 12 --components", 12, "season"),
        ("sample --horizon 12 --paths 5", 60, "value"),
        ("impute", 526, "co2_ppm"),
        ("detect", 526, "flag"),
        ("embed", 1, "feature_0"),
    ],
)
def test_each_verb_writes_its_table_and_picture(run, verb, rows, column):
    status, out, _ = run(f"{verb} co2.csv --output out.parquet --plot out.png")
    assert (status, out, pd.read_parquet("out.parquet")[column].count()) == (0, "", rows)
    assert Path("out.png").read_bytes().startswith(PNG)


def test_classify_reports_its_accuracy(run):
    rng = np.random.default_rng(0)
    for name in ("train.tsv", "test.tsv"):
        cases = [[label, *np.sin(np.arange(48) / label) + rng.normal(0, 0.05, 48)] for label in (1, 6) * 4]
        np.savetxt(name, cases, delimiter="\t")
    status, out, err = run("classify test.tsv --train train.tsv --plot matrix.png")
    assert (status, err) == (0, "symtime: accuracy 100.0% (8 of 8)\n")
    assert pd.read_csv(io.StringIO(out))["predicted"].tolist() == [1, 6] * 4
    assert Path("matrix.png").read_bytes().startswith(PNG)


def test_totals_and_a_report_come_from_their_options(run):
    rows = [f"{shop},{shop % 2},2024-01-{day:02},{10 * shop}" for shop in (1, 2, 3) for day in range(1, 30)]
    Path("a.csv").write_text("\n".join(["shop,region,day,y", *rows]))
    out = run("forecast a.csv --horizon 1 --id-column shop --totals region --report r.html")[1]
    assert pd.read_csv(io.StringIO(out))["mean"].round().tolist() == [10, 20, 30, 20, 40, 60]
    assert "total / total" in Path("r.html").read_text()


def test_known_inputs_come_from_a_second_file(run):
    promo = [*(np.random.default_rng(0).random(100) < 0.3), False, True]
    table = pd.DataFrame({"day": pd.date_range("2024", periods=102), "promo": promo, "y": 10 + 5 * np.array(promo)})
    table[:100].to_csv("past.csv", index=False)
    table[100:][["day", "promo"]].to_parquet("plan.parquet")
    out = run("forecast past.csv --horizon 2 --future plan.parquet")[1]
    assert pd.read_csv(io.StringIO(out))["0.5"].round().tolist() == [10, 15]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (None, "--horizon 3", "no such file: a.csv"),
        ("day,note\n2024-01-01,x\n2024-01-02,y\n", "--horizon 3", "no numeric column"),
        ("day,y\n2024-01-01,\n2024-01-02,NA\n", "--horizon 3", "'y' has only missing values"),
        ("day,y\n01/02/2024,1\n01/03/2024,2\n", "--horizon 3", "set --date-order to dmy or mdy"),
        ("y\n1\n2\n", "--horizon 0", "--horizon must be from 1"),
        ("y\n1\n2\n", "", "set --horizon"),
        ("y\n1\n2\n", "--horizon 3 --model symtime-huge", "symtime-huge"),
        ("y\n1\n2\n", "--horizon 3 --model .", "bert"),
        ("y\n1\n2\n", "--horizon 3 --device toaster", "toaster"),
        ("y\n1\n2\n", "--horizon 3 --output ./a.csv", "also an input"),
        ("y\n1\n2\n", "--horizon 3 --future co2.csv --output co2.csv", "also an input"),
        ("y\n1\n2\n", "--horizon 3 --output a.docx", "end it in .csv"),
        ("y\n1\n2\n", "--horizon 3 --plot a.docx", "end it in .png"),
        ("y\n1\n2\n", "--horizon 3 --report a.csv", "end a.csv in .html"),
        ("y\n1\n2\n", "--horizon 3 --holidays DE", "--holidays needs a table with dates"),
        ("y\n1\n2\n", "--horizon 3 --totals", "--totals needs several series"),
        ("y\n1\n2\n", "--horizon 3 --output nowhere/a.csv", "no folder nowhere"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(run, content, options, message):
    Path("config.json").write_text('{"model_type": "bert"}')
    if content:
        Path("a.csv").write_text(content)
    status, out, err = run(f"forecast a.csv {options}")
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
    assert content is None or Path("a.csv").read_text() == content


def test_help_shows_examples_and_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "symtime_hf", "forecast", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "examples:" in done.stdout
    assert not {"numpy", "pandas", "torch"} & set(done.stderr.split())


def test_a_command_that_succeeds_leaves_nothing_on_standard_error(run):
    command = [sys.executable, "-m", "symtime_hf", "forecast", "co2.csv", "--horizon", "2", "--model", "symtime-small"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert (len(done.stdout.splitlines()), done.stderr) == (3, "")


def test_two_processes_write_the_file_that_one_does(run):
    pd.DataFrame(np.random.default_rng(0).normal(size=(40, 9)).cumsum(axis=0)).add_prefix("s").to_parquet("a.parquet")
    command = "forecast a.parquet --horizon 4 --batch-size 2 --model symtime-small --output"
    run(f"{command} one.csv")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = str(probe.getsockname()[1])
    launcher = {"WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "OMP_NUM_THREADS": "1"}
    launcher |= {"CUDA_VISIBLE_DEVICES": "", "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    workers = [
        subprocess.Popen(
            [sys.executable, "-m", "symtime_hf", *command.split(), f"rank{rank}.csv"],
            env=os.environ | launcher | {"RANK": rank, "LOCAL_RANK": rank},
        )
        for rank in "01"
    ]
    assert [worker.wait(timeout=180) for worker in workers] == [0, 0]
    assert Path("rank0.csv").read_bytes() == Path("one.csv").read_bytes()
    assert not Path("rank1.csv").exists()


def test_detect_lists_incidents_and_takes_a_sensitivity(run):
    table = pd.read_csv("co2.csv")
    table.loc[400, "co2_ppm"] += 15
    table.to_csv("fault.csv", index=False)
    status, out, err = run("detect fault.csv --incidents")
    worst = pd.read_csv(io.StringIO(out)).sort_values("score").iloc[-1]
    assert (status, worst["peak"][:7], worst["kind"]) == (0, table["month"][400][:7], "spike") and "incident" in err
    assert set(pd.read_csv(io.StringIO(run("detect fault.csv --sensitivity 2")[1]))["threshold"]) == {0.5}
    assert "--sensitivity must be a number above 0" in run("detect fault.csv --sensitivity 0")[2]
