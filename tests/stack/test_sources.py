import weakref
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from regkit import InputError, register_stack, write_image
from regkit.stack.frames import reader
from regkit.stack.sources import open_stack
from regkit.stack.tracking import AHEAD

FRAMES = np.random.default_rng(0).integers(0, 255, (11, 20, 24), np.uint8)


def files():
    Path("frames").mkdir()
    Path("frames/notes.txt").write_text("not a frame")
    for number, frame in enumerate(FRAMES):
        write_image(f"frames/t{number}.png", frame)


def appended():
    for frame in FRAMES:
        tifffile.imwrite("a.tif", frame, append=True)


def animated():
    first, *rest = map(Image.fromarray, FRAMES)
    first.save("a.png", save_all=True, append_images=rest)


@pytest.mark.parametrize(
    ("make", "source"),
    [
        (files, "frames"),
        (files, "frames/t*.png"),
        (appended, "a.tif"),
        (animated, "a.png"),
        (lambda: np.save("a.npy", FRAMES), "a.npy"),
        (lambda: tifffile.imwrite("a.tif", FRAMES, compression="zlib", byteorder=">"), "a.tif"),
        (lambda: tifffile.imwrite("a.tif", FRAMES, metadata=None), "a.tif"),
        (lambda: tifffile.imwrite("a.tif", FRAMES, imagej=True), "a.tif"),
        (lambda: list(FRAMES), None),
        (lambda: iter(FRAMES), None),
    ],
)
def test_every_source_gives_the_same_frames_in_any_order(make, source):
    made = make()
    with open_stack(source or made) as stack:
        backwards = [
            reader(stack, None, None, deep=False)(index).pixels for index in reversed(range(len(stack)))
        ]
    assert np.array_equal(backwards, FRAMES[::-1])


def test_only_a_few_frames_are_held_at_once(film):
    frame, given, held = film([(0, 0)])[0], [], []

    class Lazy:
        shape = (16, *frame.shape)

        def __getitem__(self, index):
            held.append(sum(reference() is not None for reference in given))
            given.append(weakref.ref(copy := frame.copy()))
            return copy

    register_stack(Lazy()).write(Lazy(), "out.tif")
    assert max(held) <= AHEAD + 3


def test_a_frame_that_cannot_be_read_is_flagged_and_keeps_its_place(film, shifts):
    for number, frame in enumerate(film([(0, 0), (0, 0), (0, 0), (2, 1)])):
        write_image(f"{number}.png", frame)
    for name in ("0.png", "2.png"):
        Path(name).write_text("damaged")
    results = register_stack("*.png")
    assert (results.flagged, results.anchor) == ([0, 2], 1)
    assert not results
    assert "2.png" in results[2].reason
    assert shifts(results)[3] == pytest.approx((2, 1), abs=0.02)
    results.write("*.png", "out.tif")
    assert [frame.any() for frame in tifffile.imread("out.tif")] == [False, True, False, True]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (FRAMES[0], r"\(frames, height, width\)"),
        ([], "empty"),
        (3, "expected a path"),
        ("gone.tif", "no such file"),
        ("one.tif", "one image"),
        ("one.png", "one image"),
        ("cut.tif", "truncated"),
    ],
)
def test_what_is_no_stack_is_refused(source, cause):
    for name in ("one.tif", "one.png"):
        write_image(name, FRAMES[0])
    tifffile.imwrite("whole.tif", FRAMES, imagej=True)
    Path("cut.tif").write_bytes(Path("whole.tif").read_bytes()[:3000])
    with pytest.raises(InputError, match=cause):
        register_stack(source)
