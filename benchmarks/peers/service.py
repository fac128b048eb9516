"""A BentoML service that predicts and explains with shap, and stores nothing. Runs in the peers' environment."""

import os
import pickle
from pathlib import Path

import bentoml
import numpy as np
import shap


@bentoml.service(workers="cpu_count", traffic={"timeout": 600}, logging={"access": {"enabled": False}})
class Explainer:
    def __init__(self) -> None:
        self.model = pickle.loads(Path(os.environ["MODEL"]).read_bytes())
        self.explainer = shap.TreeExplainer(self.model)

    @bentoml.api
    def plain(self, rows: list[list[float]]) -> list[dict]:
        return self._explain(rows)

    @bentoml.api(batchable=True, max_batch_size=100, max_latency_ms=60_000)
    def batched(self, rows: list[list[float]]) -> list[dict]:
        return self._explain(rows)

    def _explain(self, rows: list[list[float]]) -> list[dict]:
        x = np.array(rows)
        probabilities = self.model.predict_proba(x)[:, 1].tolist()
        contributions = self.explainer.shap_values(x, check_additivity=False)[:, :, 1].tolist()
        return [
            {"probability": p, "contributions": c} for p, c in zip(probabilities, contributions, strict=True)
        ]
