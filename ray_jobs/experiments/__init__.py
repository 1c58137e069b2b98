"""One module a study. Each lists its trials, gives them to the runner, and returns its tables."""
