"""The Ray Data example, on a local Ray with two workers, against one process."""

import runpy
from pathlib import Path

import pandas as pd
import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "forecast_with_ray.py"


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """With a Ray that stays on loopback. It reads these variables as it is imported."""
    home = tmp_path_factory.mktemp("home")
    # Without this file Ray asks the clouds' metadata servers where it runs, even with its usage reports off.
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(home))
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        import ray

        ray.init("local", num_cpus=4, include_dashboard=False, object_store_memory=2**28)
        yield runpy.run_path(str(EXAMPLE))
        ray.shutdown()


@pytest.mark.parametrize("method", ["forecast", "backtest", "detect"])
def test_the_workers_give_what_one_process_gives(example, pipe, method):
    table = example["made_up_sales"]()
    found = example["run"](example["ray"].data.from_pandas(table), method, "symtime-small").to_pandas()
    wanted = pipe.detect(table) if method == "detect" else getattr(pipe, method)(table, 14, cross_learning=False)
    wanted = wanted[wanted["shop"].notna()]
    keys = [name for name in ("shop", "day") if name in wanted]
    found, wanted = (each.sort_values(keys, ignore_index=True) for each in (found, wanted))
    pd.testing.assert_frame_equal(found, wanted, check_dtype=False, rtol=1e-4, atol=1e-4)
