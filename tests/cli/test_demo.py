import re

from regkit import read_image


def test_the_demo_aligns_its_pair_and_replaces_no_file(folder, command):
    (folder / "regkit-demo.png").write_text("mine")
    status, output, _ = command("demo")
    assert status == 0
    assert float(re.search(r"mean error (\S+) px", output)[1]) < 0.2
    assert (folder / "regkit-demo.png").read_text() == "mine"
    assert read_image("regkit-demo-2.png").colour
