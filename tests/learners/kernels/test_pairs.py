import numpy as np
import pytest
from numpy.testing import assert_array_equal

from learners.arrays import size_bytes
from learners.contract import Shape
from learners.kernels import LEARNERS
from learners.model import Model
from tests.learners.kernels.probes import asked, blobs, fitted, taught

both = pytest.mark.parametrize("kind", [LEARNERS["isvm"], LEARNERS["lasvm"]])


def assert_holders_are_counted(model):
    pool, machines = model.state.pairs.pool, model.state.pairs.machines
    held = np.concatenate([slots[1:size] for slots, size in zip(machines.slots, machines.status["size"], strict=True)])
    assert_array_equal(pool.holders, np.bincount(held, minlength=len(pool.holders)))


@both
@pytest.mark.parametrize("limit", [{"pair_vectors": 50}, {"vectors": 100}])
def test_at_its_capacity_it_follows_a_change_and_does_not_grow(kind, limit):
    stream = blobs(8000, classes=3, spread=0.45)
    stream.labels[6000:] = (stream.labels[6000:] + 1) % 3
    model = taught(Model(kind(**limit), "multiclass"), stream, slice(6000))
    size = model.size_bytes
    assert stream.skill(stream.play(model, stream.steps()[12_000:]), last=1000) > 0.88
    assert model.size_bytes == size
    assert_holders_are_counted(model)


@both
def test_late_classes_shrink_full_machines_and_early_classes_are_remembered(kind):
    stream = blobs(3000, classes=30, spread=0.02)
    early = np.random.default_rng(0).integers(2, size=1500)
    stream.labels[:1500], stream.values[:1500] = early, blobs(1500, spread=0.3).values + 4 + early[:, None] * 2
    stream.labels[1500:] += 2
    model = taught(Model(kind(scale=False, width=0.1), "multiclass"), stream, slice(1500))
    before = model.state.pairs.machines.status["size"][0]
    taught(model, stream, slice(1500, None))
    assert model.state.pairs.machines.slots.shape[1] < before
    assert_holders_are_counted(model)
    right = asked(model, stream)[:, 0] == stream.labels
    assert right[:1500].mean() > 0.75 and right[1500:].mean() > 0.95


@pytest.mark.parametrize("kind", LEARNERS.values())
@pytest.mark.parametrize("shape", [Shape(500, 0, 10), Shape(200, 0, 100)])
def test_the_defaults_fit_the_default_budget(kind, shape):
    assert size_bytes(kind().allocate(shape)) < kind().max_megabytes * 1e6


@pytest.mark.parametrize("kind", LEARNERS.values())
@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_the_width_comes_from_the_stream(kind, unit):
    stream = blobs(600, classes=3, spread=0.3)
    stream.values *= unit
    model = fitted(kind(scale=False), stream)
    fresh = blobs(300, classes=3, seed=1, spread=0.3)
    fresh.values *= unit
    assert fresh.skill(asked(model, fresh)) > 0.95
