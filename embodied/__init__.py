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
    from embodied_core.labeling.annotation.exporting import export_sheets as export_sheets
    from embodied_core.labeling.annotation.importing import import_sheets as import_sheets
    from embodied_core.labeling.weak import weak_examples as weak_examples
    from embodied_core.model.classify import classify as classify
    from embodied_core.store.run import Run as Run
    from ray_jobs.extract import extract as extract
    from ray_jobs.label_llm import estimate_llm as estimate_llm
    from ray_jobs.label_llm import label_llm as label_llm
    from ray_jobs.label_patterns import label_patterns as label_patterns
    from ray_jobs.predict import predict as predict
    from ray_jobs.recipe import recipe as recipe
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
    "export_sheets": "embodied_core.labeling.annotation.exporting",
    "import_sheets": "embodied_core.labeling.annotation.importing",
    "weak_examples": "embodied_core.labeling.weak",
    "estimate_llm": "ray_jobs.label_llm",
    "label_llm": "ray_jobs.label_llm",
    "label_patterns": "ray_jobs.label_patterns",
    "recipe": "ray_jobs.recipe",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'embodied' has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return ["EmbodiedError", *_MODULES]
