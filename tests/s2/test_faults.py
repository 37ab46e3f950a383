"""Synthetic series with labelled faults."""

import numpy as np

from symtime_hf.anomaly_kinds import ANOMALY_KINDS
from symtime_hf.s2.faults import NORMAL, draw_case


def test_every_kind_occurs_and_is_what_its_label_says():
    seen, clean = set(), 0
    for seed in range(120):
        case = draw_case(np.random.default_rng(seed), 200, 500, 3)
        seen |= set(np.unique(case.kinds))
        clean += (case.kinds == NORMAL).all()
        assert not np.isinf(case.values).any()
        assert np.isnan(case.values[case.kinds == ANOMALY_KINDS.index("missing")]).all()
        stuck = (case.kinds[1:] == ANOMALY_KINDS.index("stuck")) & (case.kinds[1:] == case.kinds[:-1])
        assert not np.nan_to_num(np.diff(case.values, axis=0)[stuck]).any()
    assert seen == {NORMAL, *range(len(ANOMALY_KINDS))} and 5 < clean < 40
