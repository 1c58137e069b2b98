"""Labels from dependency patterns, from an LLM and from annotators."""
