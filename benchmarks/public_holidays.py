"""How much `holidays` lowers the error of daily forecasts.

    python benchmarks/public_holidays.py FOLDER

FOLDER holds madrid_transport_daily.csv.xz, bicimad_users.csv.xz and us_births_dataset.tsf.xz. Forecasts of 14 days
cover each series' last year (half a year for Madrid's transport, which has two). The features were chosen with
--development, which drops that part.
"""

import argparse
from pathlib import Path

import holidays
import pandas as pd

from symtime_hf import SymTimePipeline, read_table

RESULTS = Path(__file__).parent / "results" / "public_holidays.csv"
HORIZON = 14
TASKS = {  # file, place, windows
    "madrid-transport": ("madrid_transport_daily.csv.xz", "ES-MD", 13),
    "madrid-bikes": ("bicimad_users.csv.xz", "ES-MD", 26),
    "us-births": ("us_births_dataset.tsf.xz", "US", 26),
}


def measure(pipe: SymTimePipeline, table: pd.DataFrame, place: str, windows: int) -> dict[str, float]:
    plain, helped = (
        pipe.backtest(table, HORIZON, windows=windows, holidays=code, details=True) for code in (None, place)
    )
    calendar = holidays.country_holidays(*place.split("-"))
    is_holiday = plain.select_dtypes("datetime").iloc[:, 0].map(calendar.__contains__).astype(bool)

    def change(rows: pd.Series | slice) -> float:
        before, after = ((x["0.5"] - x["actual"]).abs()[rows].groupby(x["target"]).mean() for x in (plain, helped))
        return (after / before).mean() - 1

    held = [x["actual"].between(x["0.1"], x["0.9"]) for x in (plain, helped)]
    return {
        "mae_change": change(slice(None)),
        "on_holidays": change(is_holiday),
        "on_other_days": change(~is_holiday),
        "coverage": held[0].mean(),
        "coverage_with_holidays": held[1].mean(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="symtime-base")
    parser.add_argument("--development", action="store_true", help="drop the reported part, and save nothing")
    args = parser.parse_args()
    pipe, rows = SymTimePipeline.from_pretrained(args.model), []
    for name, (file, place, windows) in TASKS.items():
        table = read_table(args.folder / file).drop(columns="total", errors="ignore")
        table = table[: -windows * HORIZON] if args.development else table
        rows.append({"data": name, "model": args.model, "windows": windows, **measure(pipe, table, place, windows)})
    results = pd.DataFrame(rows).round(3)
    print(results.to_string(index=False))
    if not args.development:
        results.to_csv(RESULTS, index=False)


if __name__ == "__main__":
    main()
