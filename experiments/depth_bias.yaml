# MOCK galaxies at the two depths that Freeman et al. (2013, section 4.4) compare, 78.5 ks and 5.6 ks,
# with steps between and one beyond, which makes 2 magnitudes in all.
# To study your own galaxies, replace `mock` with `images` and `catalog`.
seed: 1
observed:
  mock: {n: 1500, truth: {f0: 0.04, m: 1.5}}
instrument:
  preset: hst-wfc3-f160w
  depth: {magnitude: 29.2, radius_arcsec: 0.17}    # the HUDF's, scaled to 78.5 ks
  gain: 78500
  noise_correlation: 0.5                           # as in the CANDELS mosaics
selection:
  magnitude: [18, 25]
model:
  mergers:
    separation_arcsec: [0.5, 1.5]
bias:
  exposure_ks: 78.5
  conditions:
    - exposure_ks: [32, 13, 5.6, 1.95]
fit:
  bank_size: 8000
  simulations: 20000
