"""From what an experiment names to objects: priors, and a user's own code."""
