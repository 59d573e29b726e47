"""Random streams that depend on a seed and a key, and not on who draws from them."""

from typing import Any

import numpy as np


def as_entropy(seed: Any) -> Any:
    """Return what repeats the seed's streams. A Generator is drawn from; None is fresh."""
    if isinstance(seed, np.random.Generator):
        return seed.integers(2**63, size=2).tolist()
    try:
        return np.random.SeedSequence(seed).entropy
    except (TypeError, ValueError):
        raise ValueError(
            f"seed must be None, a Generator, or integers of at least 0; not {seed!r}."
        ) from None


def generator(entropy: Any, *key: int) -> "np.random.Generator":
    return np.random.default_rng(np.random.SeedSequence(entropy, spawn_key=key))
