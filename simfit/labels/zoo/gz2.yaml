# The decision tree of Galaxy Zoo 2 (Willett et al. 2013). Each answer names the task that follows it, or `end`.
# A catalogue's columns are TASK_ANSWER_SUFFIX; Kaggle's ClassN.M is the Mth answer of the Nth task.
tasks:
  t01_smooth_or_features:
    asks: Smooth or featured
    answers: {a01_smooth: t07_rounded, a02_features_or_disk: t02_edgeon, a03_star_or_artifact: end}
    ignore: [a03_star_or_artifact]
  t02_edgeon:
    asks: Edge-on
    answers: {a04_yes: t09_bulge_shape, a05_no: t03_bar}
  t03_bar:
    asks: Bar
    answers: {a06_bar: t04_spiral, a07_no_bar: t04_spiral}
  t04_spiral:
    asks: Spiral arms
    answers: {a08_spiral: t10_arms_winding, a09_no_spiral: t05_bulge_prominence}
  t05_bulge_prominence:
    asks: Bulge size
    answers: {a10_no_bulge: t06_odd, a11_just_noticeable: t06_odd, a12_obvious: t06_odd, a13_dominant: t06_odd}
  t06_odd:
    asks: Anything odd
    answers: {a14_yes: t08_odd_feature, a15_no: end}
  t07_rounded:
    asks: Roundness
    answers: {a16_completely_round: t06_odd, a17_in_between: t06_odd, a18_cigar_shaped: t06_odd}
  t08_odd_feature:
    asks: Which oddity
    answers:
      a19_ring: end
      a20_lens_or_arc: end
      a21_disturbed: end
      a22_irregular: end
      a23_other: end
      a24_merger: end
      a38_dust_lane: end
  t09_bulge_shape:
    asks: Edge-on bulge
    answers: {a25_rounded: t06_odd, a26_boxy: t06_odd, a27_no_bulge: t06_odd}
  t10_arms_winding:
    asks: Winding of arms
    answers: {a28_tight: t11_arms_number, a29_medium: t11_arms_number, a30_loose: t11_arms_number}
  t11_arms_number:
    asks: Number of arms
    answers:
      a31_1: t05_bulge_prominence
      a32_2: t05_bulge_prominence
      a33_3: t05_bulge_prominence
      a34_4: t05_bulge_prominence
      a36_more_than_4: t05_bulge_prominence
      a37_cant_tell: t05_bulge_prominence
