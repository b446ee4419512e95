# The survey that docs/performance.md calibrates on: simfit calibrate benchmarks/calibration.yaml
seed: 1
observed:
  mock: {n: 400}
instrument: {preset: hst-wfc3-f160w}
selection: {magnitude: [18, 25]}
model:
  mergers: {separation_arcsec: [0.5, 1.5]}
fit: {bank_size: 12000}
