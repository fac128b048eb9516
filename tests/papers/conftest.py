import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def older_adults(tmp_path_factory):
    """A synthetic labelled file, in which the outcome has to do with gad2, gad4 and gad6 alone."""
    random, size = np.random.default_rng(0), 440
    items = [f"gad{item}" for item in range(1, 8)] + [f"phq{item}" for item in range(1, 10)]
    frame = pd.DataFrame(random.integers(4, size=(size, len(items))), columns=items)
    case = random.random(size) < 0.1 + 0.25 * frame["gad4"]
    for child in ("gad2", "gad6"):
        frame[child] = random.binomial(3, 0.35 + 0.35 * case)
    frame["age"] = random.integers(60, 90, size)
    frame["recurrent_anxiety"] = np.where(case, "yes", "no")
    path = tmp_path_factory.mktemp("synthetic") / "older-adults.csv"
    frame.to_csv(path, index=False)
    return path
