"""A local Spark with two workers, against the same call in one process."""

import os
import sys
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyspark.errors import PythonException
from pyspark.sql import SparkSession, functions

from symtime_hf.integrations import spark as integration
from symtime_hf.integrations.spark.tables import to_spark

APART = {"cross_learning": False, "id_column": "shop", "target": "sales"}


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_HOSTNAME": "localhost", "PYSPARK_PYTHON": sys.executable}
    settings = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "spark.sql.shuffle.partitions": "3",
        "spark.sql.session.timeZone": "Europe/Berlin",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
    }
    with SparkSession.builder.master("local[2]").config(map=settings).getOrCreate() as session:
        yield session


@pytest.fixture
def compare(spark, pipe):
    """Asserts that a call gives the same table on Spark as on pandas, and gives Spark's."""

    def compare(method, table, *arguments, on_driver=None, **options):
        def send(value):
            return to_spark(spark, pa.Table.from_pandas(value, preserve_index=False))

        tables = {name: send(v) for name, v in options.items() if isinstance(v, pd.DataFrame)}
        with warnings.catch_warnings(record=True, action="always") as caught:
            result = getattr(pipe, method)(send(table.sample(frac=1, random_state=0)), *arguments, **options | tables)
            wanted = getattr(pipe, method)(table, *arguments, **options)
        notes = [str(note.message) for note in caught if "on the driver" in str(note.message)]
        assert [on_driver in note for note in notes] == [True] if on_driver else not notes
        found = result.toArrow().to_pandas(date_as_object=False, types_mapper={pa.int64(): pd.Int64Dtype()}.get)
        pd.testing.assert_frame_equal(plain(found), plain(wanted), check_dtype=False, rtol=1e-4, atol=1e-4)
        return result

    return compare


def plain(table):
    times = {
        name: pd.to_datetime(table[name], utc=True).dt.as_unit("us") for name in ("day", "cutoff") if name in table
    }
    table = table.assign(**times, shop=table["shop"].astype("string").fillna(""))
    return table.sort_values([name for name in ("shop", "target", *times) if name in table], ignore_index=True)


def test_a_forecast_with_covariates_and_dates(compare, shops):
    shops["day"] = shops["day"].dt.date
    ahead = shops.index % 100 >= 93
    options = {"future": shops.loc[ahead, ["shop", "day", "price"]], "past_covariates": "orders", "holidays": "DE"}
    result = compare("forecast", shops[~ahead], 7, components=True, **options, **APART)
    assert dict(result.dtypes)["day"] == "date"
    assert result.select(functions.spark_partition_id()).distinct().count() > 1


def test_a_future_without_ids_serves_every_series(compare, shops):
    plan = shops.loc[93:99, ["day", "price"]]
    compare("forecast", shops[shops.index % 100 < 93], 7, future=plan, freq="D", **APART)


def test_a_plan_of_no_promotion_counts_though_its_column_is_empty(spark, pipe, shops):
    promoted = shops.index % 3 == 0
    shops = shops.assign(promo=np.where(promoted, "coupon", None), sales=shops["sales"] + 50 * promoted)
    table, plan = shops[shops.index % 100 < 93], shops.loc[93:99, ["day", "price"]].assign(promo=None)
    with pytest.warns(UserWarning, match="categories of 'promo'"):
        found = pipe.forecast(
            to_spark(spark, pa.Table.from_pandas(table, preserve_index=False)), 7, future=plan, **APART
        )
    wanted = pipe.forecast(table, 7, future=plan, **APART)
    np.testing.assert_allclose(plain(found.toPandas())["mean"], plain(wanted)["mean"], rtol=1e-4)


def test_a_short_series_takes_the_tables_frequency_and_an_empty_one_is_left_out(compare, shops):
    others = pd.DataFrame({"shop": [*"defg"], "day": shops["day"].iloc[99], "sales": [1, 2, 3, np.nan]})
    result = compare("forecast", pd.concat([shops[:100], others]), 3, **APART)
    assert result.count() == 4 * 3


def test_days_follow_the_sessions_clock(compare, shops):
    table = shops.assign(day=shops["day"].dt.tz_localize("Europe/Berlin"))[shops.index % 100 < 88]
    compare("forecast", table.rename(columns={"sales": "sales.net"}), 7, **APART | {"target": "sales.net"})


def test_absent_rows_are_zeros_up_to_the_tables_last_day(compare, shops):
    shops["day"] = shops["day"].dt.date
    table = shops[(shops["price"] < 5) & (shops.index % 100 < 40 + 30 * (shops.index // 100))]
    result = compare("forecast", table, 3, absent=0, freq="D", **APART)
    assert result.select("day").distinct().count() == 3


@pytest.mark.parametrize("details", [False, True])
def test_a_backtest_has_one_overall_row_and_leaves_out_short_series(compare, shops, details):
    table = shops[:204].assign(shop=shops["shop"].map({"a": 1, "b": 2, "c": 3}), day=shops["day"].dt.date)
    options = APART | {"target": ["sales", "visits"], "covariates": "price", "freq": "D"}
    result = compare("backtest", table, 7, windows=2, details=details, **options)
    assert result.count() == (2 * 2 * 2 * 7 if details else 2 * 2 + 1)
    assert dict(result.dtypes).get("cutoff") == ("date" if details else None)


@pytest.mark.parametrize("reference", [None, "each", "one"])
def test_detection_keeps_the_rows_as_they_are(compare, shops, reference):
    shops["score"] = pd.array([2**60 + 1, None] * 150, "Int64")
    shops.loc[180, "sales"] *= 5
    early = shops.index % 100 < 60
    normal = {None: None, "each": shops[early], "one": shops[100:160]}[reference]
    result = compare("detect", shops[~early], reference=normal, id_column="shop", target="sales")
    top = result.where("shop = 'b'").orderBy(functions.desc("anomaly_score")).first()
    assert (top.sales, top.score, top.anomaly_flag) == (shops.loc[180, "sales"], 2**60 + 1, True)


def test_detection_takes_irregular_times(compare, shops, rng):
    shops["day"] = shops["day"].iloc[0] + pd.to_timedelta(rng.exponential(1000, 300).cumsum().round(), "s")
    compare("detect", shops, id_column="shop", target=["sales", "visits"])


def test_a_reference_that_lacks_a_series_is_refused(spark, pipe, shops):
    options = {"id_column": "shop", "target": "sales", "freq": "D"}
    with pytest.raises(PythonException, match=r"`reference` lacks series .?a"):
        pipe.detect(spark.createDataFrame(shops[1:]), spark.createDataFrame(shops[100:]), **options).collect()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"target": "sales"}, "set `cross_learning` to False"),
        (APART | {"id_column": None}, "set `id_column`"),
        (APART | {"totals": True}, "`totals` needs all the series"),
        (APART | {"aggregate": "sum", "freq": "W"}, "`aggregate` needs all the series"),
        (APART | {"past_covariates": "offer"}, "categories of 'offer'"),
        (APART | {"absent": 0}, "set `freq`"),
    ],
)
def test_a_job_that_needs_the_whole_table_runs_on_the_driver_or_is_refused(compare, shops, monkeypatch, options, cause):
    compare("forecast", shops, 3, on_driver=cause, **options)
    monkeypatch.setattr(integration, "MAX_DRIVER_ROWS", 299)
    with pytest.raises(ValueError, match=f"has 300 rows.*{cause}"):
        compare("forecast", shops, 3, **options)


def test_series_of_several_frequencies_are_not_forced_on_one(compare, shops):
    compare("forecast", pd.concat([shops[:200], shops[200::7]]), 3, on_driver="no one frequency", **APART)


def test_a_bad_argument_fails_before_any_task(spark, pipe, shops):
    with pytest.raises(ValueError, match="`quantiles` must be"):
        pipe.forecast(spark.createDataFrame(shops), 3, quantiles=[2], freq="D", **APART)


def test_a_model_in_memory_reaches_the_workers_and_loads_once_in_each(spark, untrained, shops):
    def cache(_):
        from symtime_hf.integrations.spark.worker import PackedModel

        info = PackedModel.pipeline.cache_info()
        return pa.table({"worker": [os.getpid()], "hits": [info.hits], "loads": [info.misses]})

    def caches():
        groups = spark.range(24).repartition(12, "id").groupBy("id")
        rows = groups.applyInArrow(cache, "worker long, hits long, loads long").toArrow().to_pandas()
        return rows.groupby("worker").max()

    before = caches()
    for _ in range(3):
        found = untrained.forecast(spark.createDataFrame(shops), 3, freq="D", **APART).toArrow().to_pandas()
    np.testing.assert_allclose(plain(found)["mean"], untrained.forecast(shops, 3, **APART)["mean"], rtol=1e-4)
    used = caches().sub(before, fill_value=0)
    assert used["loads"].max() == 1
    assert used["hits"].sum() > 0


def test_the_manual(run_docs, spark):
    assert run_docs("Spark", spark=spark)["forecast"].count() == 14
