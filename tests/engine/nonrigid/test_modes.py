import numpy as np

from regkit.engine.nonrigid.modes import Hessian, Modes

RANDOM = np.random.default_rng(0)


def test_a_tilt_is_no_bend():
    modes = Modes((7, 8, 9))
    tilt = np.tensordot(RANDOM.normal(size=(3, 3)), np.indices((7, 8, 9)), 1).astype(np.float32)
    np.testing.assert_allclose(modes.of(tilt) * modes.waves, 0, atol=1e-3)
    np.testing.assert_allclose(modes.field(modes.of(tilt)), tilt, atol=1e-3)


def test_the_step_solves_the_equations():
    modes, slopes = Modes((12, 14)), RANDOM.normal(0, 0.3, (2, 12, 14))
    firmness = np.float32(slopes[:, None] * slopes + np.eye(2)[..., None, None])
    hessian, gradient = Hessian(modes, firmness, modes.waves**3), np.float32(RANDOM.normal(size=2 * 12 * 14))
    np.testing.assert_allclose(hessian @ hessian.solve(gradient, 0, 1, 8).ravel(), gradient, atol=0.01)
