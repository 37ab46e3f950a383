import numpy as np
import pandas as pd
import pytest

from symtime_hf.data.holidays import holiday_covariates
from symtime_hf.data.panel import to_panel


def marked(times, place, horizon=0):
    """For each column, the steps at which it is set."""
    values = holiday_covariates(to_panel(pd.Series(1.0, times[: len(times) - horizon])), place, horizon).values[0]
    flags = np.c_[values[:, :3] >= 0, values[:, 3:] > 0]
    return [times[column].strftime("%m-%d").unique().tolist() for column in flags.T]


def test_moving_feasts_have_eves_and_bridge_days():
    name, eve, after, working, bridge = marked(pd.date_range("2024-03-01", "2024-05-15"), "DE", horizon=20)
    assert name == working == ["03-29", "04-01", "05-01", "05-09"]
    assert eve == ["03-28", "03-31", "04-30", "05-08"]
    assert after == ["03-30", "04-02", "05-02", "05-10"]
    assert bridge == ["05-10"]


def test_a_subdivision_adds_its_own_days_and_a_weekend_loses_no_work():
    days = pd.date_range("2024-04-20", "2024-10-20")
    assert "05-02" in set(marked(days, "es-md")[0]) - set(marked(days, "ES")[0])
    assert set(marked(days, "ES")[0]) - set(marked(days, "ES")[3]) == {"10-12"}


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        (pd.date_range("2024-06-20", "2024-07-20", freq="h", tz="America/Los_Angeles"), "07-04"),
        (pd.date_range("2024-06-20", "2024-07-20", freq="B"), "07-04"),
        (pd.date_range("2024-06-24", "2024-08-20", freq="W-MON"), "07-01"),
        (pd.date_range("2024-06-24", "2024-08-20", freq="W-SUN"), "07-07"),
        (pd.date_range("2024-03-01", "2024-05-01", freq="MS"), "05-01"),
        (pd.date_range("2024-03-01", "2024-05-31", freq="ME"), "05-31"),
        (pd.period_range("2024-03", "2024-05", freq="M"), "05-31"),
    ],
)
def test_a_holiday_falls_in_the_step_that_holds_it(times, expected):
    assert marked(times, "US")[0] == [expected]


def test_a_forecast_expects_the_dip_of_a_moving_feast(pipe, rng):
    days = pd.date_range("2021-01-01", "2024-03-24")
    fridays = pd.to_datetime(["2021-04-02", "2022-04-15", "2023-04-07"])
    table = pd.DataFrame({"day": days, "y": rng.normal(100, 2, len(days)) - 60 * days.isin(fridays)})
    out = pipe.forecast(table, 7, holidays="DE", components=True)
    np.testing.assert_allclose(out["0.5"], [100, 100, 100, 100, 40, 100, 100], atol=8)
    assert out["holidays"][4] == pytest.approx(-60, abs=8)


@pytest.mark.parametrize("place", ["Atlantis", "DE-XX", "", "utils"])
def test_an_unknown_place_is_refused(place):
    with pytest.raises(ValueError, match="ISO 3166"):
        marked(pd.date_range("2024", periods=9), place)


def test_holidays_need_dates(pipe):
    with pytest.raises(ValueError, match="needs a table with dates"):
        pipe.forecast([1, 2, 3], 2, holidays="DE")
