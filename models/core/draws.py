"""Random draws keyed by seed, purpose and index, so that no draw depends on another."""

import zlib

import numpy as np

from powerctl.models.core.compiled import kernel


def stream_key(seed: int, purpose: str) -> int:
    return (seed * 0x9E3779B1 + zlib.crc32(purpose.encode()) * 0x10001) % 2**62


def generator(seed: int, purpose: str) -> np.random.Generator:
    return np.random.default_rng([seed, zlib.crc32(purpose.encode())])


@kernel
def uniform(stream: int, index: int) -> float:
    """Draw number `index` of a stream, in [-1, 1). SplitMix64, which needs no state."""
    bits = np.uint64(stream) + np.uint64(index + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    bits = bits ^ (bits >> np.uint64(31))
    return float(bits >> np.uint64(11)) / 2.0**52 - 1.0
