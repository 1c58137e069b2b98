"""The run folder: schemas, atomic shards, fingerprints and the lock."""
