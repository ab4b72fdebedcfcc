import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.tree import DecisionTreeClassifier

from learners.randomness import generator
from learners.trees.cart import empty_bench, grow_tree, sort_rows
from learners.trees.nodes import MISSING, NODE, descend, gini_gain


def fitted(vectors, labels, weights, nodes=None):
    tree = np.zeros(nodes or 2 * len(labels) - 1, NODE)
    bench = empty_bench(*vectors.shape, labels.max() + 1)
    sort_rows(bench, vectors)
    with np.errstate(over="ignore"):
        grow_tree(tree, bench, labels, weights, generator(0))
    return tree


def leaves(tree, vectors):
    return np.array([descend(tree, vector) for vector in vectors])


def noisy_rows(seed, width):
    """In single precision, as scikit-learn holds them. Uneven whole weights leave no ties and no rounding."""
    random = np.random.default_rng(seed)
    vectors = random.normal(size=(150, width)).astype(np.float32).astype(float)
    labels = np.digitize(vectors.sum(axis=1) + random.normal(size=150), [-1, 1])
    return vectors, labels, random.uniform(1e4, 2e4, 150).round()


def test_gini_gain_is_the_fall_in_impurity():
    assert gini_gain(np.array([3.0, 1]), np.array([4.0, 4])) == pytest.approx(1 / 2 - 3 / 8)
    assert gini_gain(np.array([4.0, 4]), np.array([4.0, 4])) == 0


@pytest.mark.parametrize("seed", range(4))
def test_groups_rows_into_the_same_leaves_as_scikit_learn(seed):
    vectors, labels, weights = noisy_rows(seed, 4)
    vectors[:, 0], weights[::5] = vectors[:, 0].round(), 0
    ours = leaves(fitted(vectors, labels, weights), vectors[weights > 0])
    theirs = DecisionTreeClassifier(random_state=0).fit(vectors, labels, weights).apply(vectors[weights > 0])
    assert_array_equal(ours[:, None] == ours, theirs[:, None] == theirs)


@pytest.mark.parametrize(("width", "depth"), [(1, None), (4, 2)])
def test_predicts_new_rows_as_scikit_learn_does(width, depth):
    rows, new = noisy_rows(0, width), noisy_rows(1, width)[0]
    tree = fitted(*rows, nodes=depth and 2 ** (depth + 1) - 1)
    expected = DecisionTreeClassifier(max_depth=depth, random_state=0).fit(*rows).predict(new)
    assert_array_equal(tree["number"][leaves(tree, new)], expected)


def test_parts_missing_extreme_and_neighbouring_values():
    vectors = np.array([[MISSING, -1.7e308, 1, np.nextafter(1, 2), 1.6e308, 1.7e308]]).T
    tree = fitted(vectors, np.arange(6), np.ones(6))
    assert_array_equal(tree["number"][leaves(tree, vectors)], range(6))
