import numpy as np
import pytest

from regkit.report.charts import COLOURS, SHADE, Chart, Panel, painted
from regkit.stack.plot import save_plot


def chart_of(values, **pictures):
    values = np.array(values, float)
    return Chart("drift", "frame", {"shift": Panel({"x": values})}, np.isnan(values), pictures)


def test_a_curve_is_drawn_to_scale_with_a_shaded_gap():
    pixels = painted(chart_of([0, 4, np.nan, 1, 1])).astype(int)
    rows, columns = np.nonzero(np.abs(pixels - COLOURS[0]).max(axis=2) < 60)
    shaded = np.flatnonzero((pixels == SHADE).all(axis=2).any(axis=0))
    assert not np.isin(columns, shaded).any()
    assert np.interp(shaded.mean(), [columns.min(), columns.max()], [0, 4]) == pytest.approx(2, abs=0.05)
    zero, one = rows[columns < columns.min() + 3].mean(), rows[columns > shaded.max()].mean()
    assert (zero - rows.min()) / (zero - one) == pytest.approx(4, abs=0.2)


@pytest.mark.parametrize("values", [[0], [np.nan] * 3, [1, 1 + 1e-12], [-1e9, 1e9], np.arange(50_000)])
def test_any_series_and_any_picture_fit(values):
    strips = {"wide": np.zeros((1, 512), np.uint8), "tall": np.zeros((512, 1), np.uint8)}
    assert painted(chart_of(values, **strips)).shape == painted(chart_of([0, 1], **strips)).shape


@pytest.mark.parametrize(("name", "mark"), [("a.PNG", b"\x89PNG"), ("a.pdf", b"%PDF"), ("a.svg", b"<?xml")])
def test_the_name_chooses_the_format(tmp_path, name, mark):
    save_plot(chart_of([0, np.nan, 1], mean=np.eye(8, dtype=np.uint8)), tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(mark)


def test_micrometres_are_painted_in_letters_that_the_font_has():
    micro, plain = (chart_of([0, 1])._replace(title=unit) for unit in ("\N{MICRO SIGN}m", "um"))
    np.testing.assert_array_equal(painted(micro), painted(plain))
