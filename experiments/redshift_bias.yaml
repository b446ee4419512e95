# MOCK galaxies at redshift 0.5, moved farther away and seen at the same depth, in the same rest-frame band.
# To move your own galaxies, replace `mock` with `images` and `catalog`, and drop bias.redshift.
seed: 1
observed:
  mock: {n: 1500, truth: {f0: 0.12, m: 0}}
instrument:
  preset: hst-wfc3-f160w-deep
  noise_correlation: 0.5       # as in the CANDELS mosaics
selection:
  magnitude: [19, 22]
model:
  neighbours: false            # chance neighbours would be moved with the galaxy
  mergers:
    separation_kpc: [4, 10]
bias:
  redshift: 0.5
  luminosity_evolution: 1.0    # galaxies brighten as 1 + z
  conditions:
    - redshift: [1, 2, 3]
fit:
  bank_size: 8000
  simulations: 20000
