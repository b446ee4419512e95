"""What simfit's estimators share."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data


class TakesNaN(BaseEstimator):
    """An estimator whose columns may have missing values."""

    def _checked(self, *data: ArrayLike, **options: Any) -> Any:
        """X and y to be fitted, or X alone to be predicted."""
        if len(data) == 1:
            check_is_fitted(self)
        options = {"dtype": np.float64, "ensure_all_finite": "allow-nan", "reset": len(data) > 1} | options
        return validate_data(self, *data, **options)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
