# The Galaxy Zoo protocol on MOCK galaxies with SIMULATED votes, for five of the tree's tasks.
seed: 1
observed:
  mock: {n: 800, truth: {f0: 0.1, m: 0}}
instrument:
  preset: hst-wfc3-f160w
selection:
  magnitude: [19, 22.5]
votes:
  simulated_annotators: 40
zoo:
  agreement: [0.5, 0.65, 0.8]
classify:
  methods: [image, wndchrm]
  splits: 40
