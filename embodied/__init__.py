"""Find embodied emotion ("my heart raced") in large text collections.

>>> import embodied
>>> embodied.classify("My jaw dropped.")[0]["emotion"]
'surprise'
"""

import importlib
from typing import TYPE_CHECKING, Any

from embodied_core.errors import EmbodiedError as EmbodiedError

if TYPE_CHECKING:
    from embodied_core.analysis.report import write_report as write_report

    from embodied_core.analysis.session import query as query
    from embodied_core.evaluation.evaluate import evaluate as evaluate
    from embodied_core.model.classify import classify as classify
    from embodied_core.store.run import Run as Run
    from ray_jobs.extract import extract as extract
    from ray_jobs.predict import predict as predict
    from ray_jobs.scan import scan as scan
    from ray_jobs.train import train as train

# Each name is imported on first use, so that `classify` never waits for Ray or torch.
_MODULES = {
    "write_report": "embodied_core.analysis.report",
    "query": "embodied_core.analysis.session",
    "evaluate": "embodied_core.evaluation.evaluate",
    "classify": "embodied_core.model.classify",
    "Run": "embodied_core.store.run",
    "extract": "ray_jobs.extract",
    "predict": "ray_jobs.predict",
    "scan": "ray_jobs.scan",
    "train": "ray_jobs.train",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'embodied' has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return ["EmbodiedError", *_MODULES]
