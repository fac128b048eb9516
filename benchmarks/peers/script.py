"""CSV to CSV with pandas, scikit-learn and shap. Prints its seconds of work, leaving out its start-up."""

import pickle
import sys
import time
from pathlib import Path

import pandas as pd
import shap

model = pickle.loads(Path(sys.argv[1]).read_bytes())
explainer = shap.TreeExplainer(model)
start = time.perf_counter()
frame = pd.read_csv(sys.argv[2], index_col="record_id")
contributions = explainer.shap_values(frame.to_numpy(), check_additivity=False)[:, :, 1]
results = pd.DataFrame(contributions, frame.index, frame.columns)
results["probability"] = model.predict_proba(frame.to_numpy())[:, 1]
results.to_csv(sys.argv[3])
print(time.perf_counter() - start)
