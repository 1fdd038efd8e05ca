"""Writes v<N>.zip: a small model of every kind in both stored forms, with what each went on to predict.

Run it with the release that first writes version N, as `python tests/core/formats/make.py`. Earlier files stay.
"""

import json
import zipfile
from pathlib import Path

import numpy as np

from livesysid.core import Identifier
from livesysid.schema.snapshot import VERSION

MODELS = {
    "auto": {"kind": "auto"},
    "process": {"kind": "process"},
    "hfnn": {"kind": "hfnn"},
    "fnn": {"kind": "fnn", "rules": 4, "learner": {"kind": "gradient"}},
    "dafm": {"kind": "dafm", "rules": 3},
    "dafm-published": {"kind": "dafm", "rules": 3, "form": "published", "output_mean": "all"},
    "arx": {"kind": "arx"},
}
STORED = 120


def write(archive, name, spec):
    random = np.random.RandomState(0)
    u = random.uniform(0, 10, STORED + 10).round(2)
    y = (50 + np.convolve(u, [0, *0.6 ** np.arange(20)])[: len(u)] + random.normal(0, 0.1, len(u))).round(2)
    y[[40, STORED - 3]], y[70] = np.nan, 1e6
    model = Identifier(["u"], ["y"], sample_time=2, lags={"y": [1, 2], "u": [0, 1]}, model=spec)
    model.learn(u[:STORED], y[:STORED], t=2 * np.arange(STORED) + 2 * (np.arange(STORED) > 90))
    model.measure(STORED - 3, [y[STORED - 4]])
    archive.writestr(f"{name}.bin", model.to_bytes())
    archive.writestr(f"{name}.json", model.snapshot().model_dump_json())
    u, y = u[STORED:].tolist(), y[STORED:].tolist()
    after = {"u": u, "y": y, "forecast": np.array(model.predict(u)[:3]).tolist(), "learned": model.learn(u, y).tolist()}
    archive.writestr(f"{name}.after", json.dumps(after))


if __name__ == "__main__":
    with zipfile.ZipFile(Path(__file__).with_name(f"v{VERSION}.zip"), "x", zipfile.ZIP_DEFLATED) as archive:
        for name, spec in MODELS.items():
            write(archive, name, spec)
