"""One text to its mentions and their predictions, with no Ray."""

from typing import Any

from embodied_core.corpus.cleaning import clean
from embodied_core.mentions.finder import Finder
from embodied_core.mentions.settings import ExtractSettings
from embodied_core.model.classifier import cached_classifier
from embodied_core.model.folder import ModelInfo, resolve
from embodied_core.store.files import PathLike
from embodied_core.store.shards import as_mentions, kept


def classify(text: str, *, model: PathLike | None = None, scope: str = "broad") -> list[dict[str, Any]]:
    """The mentions that a scan would keep. Offsets are in each one's `sentence`."""
    classifier = cached_classifier(resolve(model), ModelInfo.read(model).id)
    text = clean(text.encode(errors="replace").decode())
    table = kept(Finder.load(ExtractSettings(scope=scope)).find([text]))
    rows = table.drop_columns(["_row", "excluded_by", "position"]).to_pylist()
    predictions = classifier.predict(as_mentions(table)).rows()
    return [row | prediction for row, prediction in zip(rows, predictions, strict=True)]
