import numpy as np
import pytest
import pywt

from regkit import testing
from regkit.base.errors import SpecError
from regkit.plugins.decompositions.dwt import Dwt

IMAGE = np.random.default_rng(0).normal(size=(64, 96)).astype(np.float32)
EVERYWHERE = np.ones(IMAGE.shape, bool)


@pytest.mark.parametrize("level", [1, 2, 3])
@pytest.mark.parametrize("wavelet", ["haar", "bior1.3"])
def test_wavelets_that_do_not_lag_give_pywavelets_coefficients(wavelet, level):
    approximation, details, *_ = pywt.wavedec2(IMAGE, wavelet, "periodization", level)
    for bands, expected in [("approximation", np.array([approximation])), ("detail", np.abs(details))]:
        found = Dwt(wavelet=wavelet, levels=[level], bands=bands).decompose(IMAGE, EVERYWHERE)
        np.testing.assert_allclose(found[:, 2:-2, 2:-2] * 2**level, expected[:, 2:-2, 2:-2], atol=1e-5)


def test_a_lagging_wavelet_gives_the_coefficients_of_a_shifted_image():
    def waves(shift):
        y, x = np.mgrid[:64, :64] + shift
        return np.float32(np.sin(0.5 * x + 0.2 * y) + np.cos(0.9 * y))

    # bior2.2 is centred on a block's first pixel, half a pixel before the block's centre.
    expected, _ = pywt.dwt2(waves(0.5), "bior2.2", "periodization")
    found = Dwt(wavelet="bior2.2").decompose(waves(0), EVERYWHERE[:, :64])[0]
    np.testing.assert_allclose(found[5:-5, 5:-5], expected[5:-5, 5:-5] / 2, atol=0.02)


def test_a_volume_has_pywavelets_approximation_and_seven_details():
    volume = IMAGE.reshape(8, 24, 32)
    expected = pywt.dwtn(volume, "haar")
    details = np.abs([expected[key] for key in ("daa", "ada", "dda", "aad", "dad", "add", "ddd")])
    for bands, wanted in ("approximation", expected["aaa"][None]), ("detail", details):
        found = Dwt(bands=bands).decompose(volume, np.ones(volume.shape, bool))
        np.testing.assert_allclose(found * 2**1.5, wanted, atol=1e-5)


@pytest.mark.parametrize("wavelet", ["db3", "db4", "sym5", "coif2", "db20"])
@pytest.mark.parametrize("radians", [0.3, 1.2, 1.8])
def test_a_lopsided_wavelet_keeps_its_gain_and_delays_no_frequency(wavelet, radians):
    image = np.tile(np.cos(radians * np.arange(256) + 1), (4, 1)).astype(np.float32)
    gain = abs(np.polyval(pywt.Wavelet(wavelet).dec_lo, np.exp(1j * radians))) / np.sqrt(2)
    found = Dwt(wavelet=wavelet).decompose(image, np.ones(image.shape, bool))[0, 0]
    expected = gain * np.cos(radians * (np.arange(0, 256, 2) + 0.5) + 1)
    np.testing.assert_allclose(found[30:-30], expected[30:-30], atol=0.02)


@pytest.mark.parametrize("bands", ["approximation", "detail"])
@pytest.mark.parametrize("wavelet", pywt.wavelist(kind="discrete"))
def test_every_wavelet_is_centred_and_registers(wavelet, bands):
    for check in testing.checks_for(Dwt(wavelet=wavelet, bands=bands)):
        if check.name in ("centring", "flat-input", "registers"):
            check()


def test_alams_second_rival_keeps_what_passes_half_and_two_fifths_of_each_maximum():
    bands = Dwt(levels=[1, 2], thresholds=[0.5, 0.4]).decompose(IMAGE + 7, EVERYWHERE)
    for band, level, share in zip(bands, [1, 2], [0.5, 0.4], strict=True):
        plain = pywt.wavedec2(IMAGE, "haar", level=level)[0] / 2**level
        plain -= plain.min()
        expected = np.where(plain >= share * plain.max(), plain, 0)
        np.testing.assert_allclose(band[::level, ::level], expected, atol=1e-5)


def test_masked_pixels_do_not_set_the_threshold():
    dwt, spoilt, mask = Dwt(thresholds=[0.5]), IMAGE.copy(), EVERYWHERE.copy()
    spoilt[:8], mask[:8] = 100, False
    np.testing.assert_array_equal(dwt.decompose(spoilt, mask)[:, 4:], dwt.decompose(IMAGE, mask)[:, 4:])


def test_only_a_plain_approximation_can_be_turned():
    assert hasattr(Dwt(), "turn")
    assert not any(
        hasattr(dwt, "turn") for dwt in (Dwt(bands="detail"), Dwt(thresholds=[0.5]), Dwt(levels=[1, 2]))
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [({"wavelet": "har"}, "did you mean 'haar'"), ({"thresholds": [0.5, 0.4]}, "one value for each")],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(SpecError, match=message):
        Dwt(**options)
