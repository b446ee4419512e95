"""Errors that a user can put right."""


class InputError(ValueError):
    """A file or setting that simfit cannot use. The message says what to change."""
