"""The labelled route: votes, classifiers, annotator resampling and image features."""
