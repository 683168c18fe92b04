"""Writes seeds for fuzz_request.c into the folder given."""

import random
import sys
from pathlib import Path

QUERIES = [
    "model=fast",
    "model=fast sigma=auto output=residual depth=8 chroma_strength=0.5",
    "model=fast output=weights preview=true channels=independent",
    "model=rd sigma=25 lambda=2 steps=2 format=png depth=16 metadata=strip",
    "model=rd steps=1 solver=cholesky strength=0 format=jpeg jpeg_quality=50",
    "model=gsm-pairwise method=mmse seed=1 chains=2 max_samples=2 output=uncertainty depth=float",
]

for number in range(96):
    noise = random.Random(number)
    text = QUERIES[number % len(QUERIES)].replace(" ", "\n")
    (Path(sys.argv[1]) / f"request-{number}").write_bytes(f"{text}\n\n".encode() + noise.randbytes(257))
