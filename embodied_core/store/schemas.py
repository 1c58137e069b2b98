"""The tables of a run. docs/run-folder.md explains each column."""

import pyarrow as pa

# The input's other fields follow these.
DOCUMENTS = pa.schema(
    {
        "doc_id": pa.string(),
        "source": pa.string(),
        "record": pa.int64(),
        "words": pa.int64(),
        "date": pa.date32(),
        "excluded_by": pa.string(),
    }
)

MENTIONS = pa.schema(
    {
        "mention_id": pa.string(),
        "doc_id": pa.string(),
        "body_part": pa.string(),
        "sentence": pa.string(),
        "char_start": pa.int32(),
        "char_end": pa.int32(),
        "context": pa.list_(pa.string()),
        "possessor": pa.string(),
        "in_cheer_scope": pa.bool_(),
        "excluded_by": pa.string(),
        "sentence_index": pa.int32(),
        "position": pa.float32(),
    }
)

FAILURES = pa.schema(
    {"source": pa.string(), "record": pa.int64(), "reason": pa.string(), "detail": pa.string()}
)

PREDICTIONS = pa.schema(
    {
        "mention_id": pa.string(),
        "p_embodied": pa.float64(),
        "embodied": pa.bool_(),
        "emotion": pa.string(),
        "trained_part": pa.bool_(),
    }
)

PATTERN_LABELS = pa.schema(
    {
        "mention_id": pa.string(),
        "label": pa.string(),
        "pattern": pa.string(),
        "cue": pa.string(),
        "masked_sentence": pa.string(),
        "masked_start": pa.int32(),
        "masked_end": pa.int32(),
        "sentence": pa.string(),
    }
)

LLM_LABELS = pa.schema(
    {
        "mention_id": pa.string(),
        "label": pa.string(),
        "unlabelled_because": pa.string(),
        "raw_reply": pa.string(),
        "prompt_tokens": pa.int32(),
        "completion_tokens": pa.int32(),
    }
)

# Each table, the stage that writes it, and its schema. The stage's name is its command.
TABLES = {
    "documents": ("extract", DOCUMENTS),
    "mentions": ("extract", MENTIONS),
    "failures": ("extract", FAILURES),
    "predictions": ("predict", PREDICTIONS),
    "pattern_labels": ("label patterns", PATTERN_LABELS),
    "llm_labels": ("label llm", LLM_LABELS),
}
