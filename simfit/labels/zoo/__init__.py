"""Galaxy Zoo: a decision tree of questions, and the protocol of Kuminski et al. (2014)."""
