"""Times shap and woodelf-explainer on a forest. benchmarks/kernels.py runs this in the peers' environment."""

import pickle
import sys
from pathlib import Path

import pandas as pd
import shap
from woodelf import WoodelfExplainer

from benchmarks.measure import timed

SHAP_ROWS = 1000
"""shap takes rows one by one, so its rate on a part is its rate on the whole."""


def main(path: Path) -> None:
    forest, x, probes, runs = pickle.loads(path.read_bytes())
    by_shap, by_woodelf = shap.TreeExplainer(forest), WoodelfExplainer(forest)
    # Neither is charged for predicting, since a prediction is the sum of its explanation.
    peers = {
        "shap": lambda rows: by_shap.shap_values(rows, check_additivity=False)[..., 1],
        "woodelf-explainer": lambda rows: by_woodelf.shap_values(pd.DataFrame(rows), verbose=False),
    }
    values = {name: explain(probes) for name, explain in peers.items()}
    rates: dict[int, dict] = {size: {} for size in runs}
    for size, count in runs.items():
        for name, explain in peers.items():
            rows = x[: min(size, SHAP_ROWS) if name == "shap" else size]
            rates[size][name] = timed(lambda f=explain, rows=rows: f(rows), count, warm=False).rate(len(rows))
    path.write_bytes(pickle.dumps((rates, values)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
