# A MOCK survey with known truth, the size of the sample in Freeman et al. (2013).
# To fit your own galaxies, replace `mock` with `images` and `catalog`.
seed: 1
observed:
  mock: {n: 1639, truth: {f0: 0.04, m: 1.5}}
instrument:
  preset: hst-wfc3-f160w
selection:
  magnitude: [18, 25]
model:
  neighbours: true
  mergers:
    stages: [pair]
    mass_ratio: [0.25, 1.0]
    separation_arcsec: [0.5, 1.5]
parameters:                    # f(z) = f0 (1 + z)^m; nuisance parameters take their default priors
  f0: {uniform: [0.0, 0.6]}
  m: {uniform: [-1.0, 4.0]}
