"""Errors that a user can put right."""


class InputError(ValueError):
    """A file or setting that simfit cannot use. The message says what to change.

    Examples
    --------
    >>> try:
    ...     simfit.divergence([1], [1], "euclid")
    ... except InputError as error:
    ...     print(error)
    'euclid' is not one of kl, js, hellinger, tv, chi2, l2
    """
