# Kuminski et al. (2014) on Galaxy Zoo 2 (Willett et al. 2013; Hart et al. 2016), which you download.
# The catalogue is at https://data.galaxyzoo.org, which also links to the images and the mapping.
# galaxy_zoo_offline runs without a download.
seed: 1
observed:
  images: galaxy_zoo/images                        # Kaggle's: images_training_rev1
zoo:
  catalog: galaxy_zoo/gz2_hart16.csv.gz            # Kaggle's: training_solutions_rev1.csv
  mapping: galaxy_zoo/gz2_filename_mapping.csv     # for Kaggle's, delete this line and the next
  fractions: [raw, debiased]
  agreement: [0.5, 0.6, 0.7, 0.8, 0.9, 0.95]
  most: 1000                                       # galaxies per class; the paper used up to 25000
classify:
  methods: [image, wndchrm]                        # the first is saved
  splits: 40
