"""From what an experiment says to objects: reading it, its priors, and a user's own code."""
