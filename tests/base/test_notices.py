import cv2
import pytest

from regkit.base.notices import RegkitWarning, collecting, notice
from regkit.base.threads import in_parallel
from regkit.base.wording import option, speaking


def test_a_notice_is_a_warning_that_points_at_the_callers_line():
    with pytest.warns(RegkitWarning, match="left out") as caught:
        notice("left out")
    assert caught[0].filename == __file__


def test_other_threads_speak_to_the_same_user(monkeypatch, recwarn):
    monkeypatch.setattr(cv2, "getNumThreads", lambda: 2)
    with collecting() as said, speaking("command"):
        list(in_parallel(lambda name: notice(option(name, True)), ["mirror", "force"]))
        notice("--force")
    assert sorted(said) == ["--force", "--mirror"]
    assert not recwarn


@pytest.mark.parametrize(
    ("given", "python", "command", "spec"),
    [
        (("model", "affine"), 'model="affine"', "--model affine", 'model = "affine"'),
        (("mirror", True), "mirror=True", "--mirror", "mirror = true"),
        (("antialias", False), "antialias=False", "--no-antialias", "antialias = false"),
        (("moving_page", "N"), "moving_page=N", "--moving-page N", "moving_page = N"),
        (("channel_axis", 0), "channel_axis=0", "--channel-axis 0", "channel_axis = 0"),
        (("max_pixels",), "max_pixels", "--max-pixels", "max_pixels"),
    ],
)
def test_an_option_is_worded_for_each_interface(given, python, command, spec):
    with speaking("command"):
        assert option(*given) == command
        with speaking("spec"):
            assert option(*given) == spec
    assert option(*given) == python
