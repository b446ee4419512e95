"""The label-free fit, from an experiment to a posterior."""
