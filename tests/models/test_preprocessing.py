"""Polynomial features and their names, against scikit-learn, and the held-out rows."""

import numpy as np
import pytest
from sklearn.preprocessing import PolynomialFeatures

from gdtui.errors import UserError
from gdtui.models.preprocessing import expand_features, get_feature_names, select_holdout_rows


def test_polynomial_features_match_scikit_learn():
    x = np.random.default_rng(0).normal(size=(5, 3))
    transformer = PolynomialFeatures(3, include_bias=False)
    features = expand_features(x.T, 3).T
    assert features == pytest.approx(transformer.fit_transform(x))
    assert list(get_feature_names("abc", 3)) == transformer.get_feature_names_out(list("abc")).tolist()


def test_holdout_must_leave_two_training_rows():
    assert select_holdout_rows(4, 0.5, seed=0).sum() == 2
    with pytest.raises(UserError, match="holding out 2 of 3 rows"):
        select_holdout_rows(3, 0.5, seed=0)
