"""Labels from an LLM: prompts, requests, their limits and cache, and the sample that is asked about."""
