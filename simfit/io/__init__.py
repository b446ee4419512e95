"""What simfit writes, whole or not at all: files, folders of results, and the cache."""
