"""Classifiers and their scores, as scikit-learn estimators. They know no galaxies."""
