"""A seeded random order in which a row's place does not depend on the other rows."""

from collections.abc import Iterable

import numpy as np
import xxhash

from embodied_core.store.files import fingerprint


def ranks(texts: Iterable[str], *seed: object) -> np.ndarray:
    """For each text, a number that is uniform from 0 up to 1."""
    number = int(fingerprint(*seed), 16)
    hashes = np.fromiter((xxhash.xxh3_64_intdigest(text.encode(), number) for text in texts), np.uint64)
    return (hashes >> 11) / 2**53
