"""Fits the default model's head weights again, and stores them in the package."""

import json

import vlmcd
from vlmcd.explain.heads import SHIPPED, fit_weights

if __name__ == "__main__":
    backend = vlmcd.load().backend
    weights = [round(weight, 5) for weight in fit_weights(backend).tolist()]
    (SHIPPED / f"{backend.digest()}.json").write_text(json.dumps(weights) + "\n")
