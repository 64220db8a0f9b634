"""The README and the docs, followed from top to bottom as a reader would.

Python blocks are run, and specs are loaded. A block whose first line is `# NAME` is saved under that name.
Commands are run on the pages that are walkthroughs, and elsewhere only parsed, as their files do not exist.
"""

import re
import runpy
import shlex
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

import regkit
from regkit.cli import build_app, main
from regkit.spec.registry import Registry, registry
from regkit.synthetic import two_contrast_pair

ROOT = Path(__file__).parents[2]
WALKTHROUGHS = {"README", "index", "plugins", "microscopy", "remote-sensing", "medical", "astronomy"}
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)


def blocks_of(page):
    return BLOCK.findall(page.read_text(encoding="utf-8"))


@pytest.fixture
def follow(folder, monkeypatch):
    """A function that follows one block."""

    def install(project):
        """What `pip install` leaves for regkit to find."""
        record = folder / f"{project['name'].replace('-', '_')}-0.dist-info"
        record.mkdir()
        (record / "METADATA").write_text(f"Name: {project['name']}\n", encoding="utf-8")
        points = [f"{name} = {module}" for name, module in project["entry-points"]["regkit"].items()]
        (record / "entry_points.txt").write_text("\n".join(["[regkit]", *points]), encoding="utf-8")
        monkeypatch.syspath_prepend(folder)
        registry.cache_clear()

    def follow(language, text, *, run_commands=False):
        named = re.match(r"# (\w+\.(?:py|toml))\n", text)
        path = folder / (named[1] if named else f"block.{language}")
        path.write_text(text, encoding="utf-8")
        if path.name == "pyproject.toml":
            install(tomllib.loads(text)["project"])
        elif language == "toml":
            regkit.load_pipeline(path)
        elif language == "python":
            runpy.run_path(str(path), run_name="__main__")
        elif language in ("sh", ""):
            for line in re.findall(r"^regkit ([^>|\n]*)", text.replace("\\\n", " "), re.MULTILINE):
                arguments = shlex.split(line, comments=True)
                build_app().parse_args(arguments)
                assert not run_commands or main(arguments) == 0, line

    yield follow
    sys.modules.pop("lab_measures", None)
    registry.cache_clear()


@pytest.mark.parametrize(
    "page",
    [page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if blocks_of(page)],
    ids=lambda page: page.stem,
)
def test_a_page_can_be_followed(page, follow):
    for language, text in blocks_of(page):
        follow(language, text, run_commands=page.stem in WALKTHROUGHS)


@pytest.mark.parametrize(
    ("block", "cause"),
    [
        ("```python\nimport regkit\nregkit.align\n```", "align"),
        ('```toml\npipeline = "automatic"\n```', "unknown preset"),
        ("```sh\nregkit register a.png b.png --fast\n```", "--fast"),
        ("```sh\nregkit register a.png b.png\n```", "a.png"),
    ],
)
def test_a_stale_block_is_noticed(follow, block, cause):
    with pytest.raises(Exception, match=cause):
        follow(*BLOCK.match(block).groups(), run_commands=True)


@pytest.mark.parametrize("optimizer", [entry.name for entry in Registry(list).entries("optimizer")])
@pytest.mark.parametrize("decomposition", [entry.name for entry in Registry(list).entries("decomposition")])
def test_the_guides_measure_works_with_every_built_in(follow, decomposition, optimizer):
    for block in blocks_of(ROOT / "docs/plugins.md")[:2]:
        follow(*block)
    scene = two_contrast_pair(100).reference
    spec = {"decomposition": decomposition, "measure": "r-squared", "optimizer": optimizer}
    pipeline = regkit.load_pipeline({**spec, "model": "translation", "limits": {"shift": 6}, "keep": 1})
    result = pipeline.register(scene[:96, :96], 255 - scene[1:97, 2:98])
    np.testing.assert_allclose(result.transform.matrix[:2, 2], [2, 1], atol=0.3)
