"""Memory, and time apart from rendering, of a fit to a large survey: python benchmarks/scale.py 100000

Rendering is linear and holds one chunk at a time, but the bank for 100,000 galaxies takes over an hour of it.
So here each batch repeats its first 10,000 mocks. The fitted values mean nothing.
"""

import os
import resource
import sys
import tempfile
import time
from pathlib import Path

import yaml

import simfit
from simfit.samples.mocks import Batch

DISTINCT = 10_000
measure, chunks, rendering = Batch.measure, {}, []


def repeat(batch, indices):
    if (key := (batch.key, indices.start % DISTINCT, len(indices))) not in chunks:
        start = time.process_time()
        chunks[key] = measure(batch, indices)
        rendering.append(time.process_time() - start)
    return chunks[key].copy()


if __name__ == "__main__":
    Batch.measure = repeat
    experiment = yaml.safe_load((Path(__file__).parents[1] / "experiments" / "merger_frac.yaml").read_text())
    experiment["observed"]["mock"]["n"] = int(sys.argv[1])
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["SIMFIT_CACHE"] = scratch
        Path(scratch, "large.yaml").write_text(yaml.safe_dump(experiment))
        bank = simfit.run(Path(scratch, "large.yaml"), Path(scratch, "out"), workers=1).summary["bank"]
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"bank of {bank['size']:,}: {time.process_time() - sum(rendering):.0f} CPU s, {memory:.2f} GB")
