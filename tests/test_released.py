"""What the docs of release 0.1.0 show keeps working."""

import json
import pkgutil
from pathlib import Path

import numpy as np
import pytest

import regkit

NAMES = {
    "regkit": """register register_stack register_batch evaluate Result Transform Planar Image Pipeline
        Cascade warp read_image write_image load_transform load_pipeline RegkitError InputError SpecError
        PluginError BudgetError""",
    "regkit:Result": """ok status reason confidence overlap error rivals tiles spec warp save images metrics
        report figure to_dict""",
    "regkit:Transform": "inverse matrix map_pixels between reference moving",
    "regkit:Planar": "matrix inverse parameters",
    "regkit:Image": """of lazily pixels mask lazy corner crop parts changed channels channel validity grey
        frame colour alpha nodata palette""",
    "regkit:Pipeline": "stages stage limits with_limits prepare register to_dict to_toml",
    "regkit:Cascade": "stages limits with_limits prepare register to_dict to_toml",
    "regkit.plugin": """INTERFACE_VERSION Array Bands Bending BudgetError Candidate Decomposition Grey
        InputError Landscape Mask Matrix Measure Model Optimizer Orientation Picture Planar Points Problem
        RegkitError Shape SpecError Transform Vector compose decompose hookimpl nearest_similarity
        tile_landmarks track""",
    "regkit.plugin:Picture": "pixels mask outline size probes centre covers bounds sample remember",
    "regkit.plugin:Problem": "random has_all_shifts at around everywhere candidate best best_shifts",
    "regkit.plugin:Landscape": "names transform matrix directions score candidate newton step length",
    "regkit.protocols": """Turnable Trainable KnowsChance Correlating Differentiable Readable Bendable
        Selective""",
    "regkit.testing": "assert_conforms checks_for parametrize Check ConformanceError",
    "regkit.exports": """correct_georeferencing to_elastix to_field to_gdal to_itk to_napari to_opencv
        to_scipy to_skimage write_field""",
    "regkit.prepared:Prepared": "of register stages limits reference channel_axis",
    "regkit.geometry.frame": "Frame",
    "regkit.files.saved": "load_record",
    "regkit.warping": "at_resolution canvas_for",
    "regkit.metrics": "compare inaccuracy",
    "regkit.batch": "Pair Record Workers pairs_with",
    "regkit.evaluation": "Sample",
    "regkit.inspection": "landscape normality hidden_states",
    "regkit.synthetic": "two_contrast_pair",
}
STORED = json.loads((Path(__file__).parent / "data" / "nonrigid-version-1.json").read_text())


@pytest.mark.parametrize("home", NAMES)
def test_names(home):
    owner = pkgutil.resolve_name(home)
    assert [name for name in NAMES[home].split() if not hasattr(owner, name)] == []


@pytest.mark.parametrize("kind", STORED)
def test_a_stored_bend_maps_the_same_points(kind, tmp_path):
    (path := tmp_path / "saved.json").write_text(json.dumps(STORED[kind]["saved"]))
    transform = regkit.load_transform(path)
    assert transform(STORED[kind]["points"]) == pytest.approx(np.array(STORED[kind]["mapped"]), abs=1e-8)
    if kind == "curved":
        assert isinstance(transform.planar, regkit.Planar)
        assert 0 < transform.least_area < 1
