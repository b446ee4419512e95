"""The commands: arguments in, a library call, words out.

Each imports what it needs when it runs, so that the others start quickly.
"""
