"""Time measuring, beside statmorph. With --mosaics, also images of up to 20,000 px (3.2 GB of scratch disk)."""

import os
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from astropy.io import fits
from astropy.table import Table
from commands import run_simfit
from peer import seconds, stamps, statmorph_seconds

import simfit

EIGHT = ["M", "I", "D", "C", "A", "S", "G", "M20"]


def in_python():
    for side, n, copies in ((84, 120, 30), (200, 30, 20)):
        images, segmaps = stamps(n, side)
        peer = statmorph_seconds(images, segmaps)
        images, segmaps = np.tile(images, (copies, 1, 1)), np.tile(segmaps, (copies, 1, 1))
        simfit.measure(images[:1])
        print(f"{side} px: statmorph {1e3 * peer:.0f} ms a stamp")
        cases = {
            "eight statistics": (segmaps, EIGHT, 1),
            "the same, two cores": (segmaps, EIGHT, 2),
            "I and D only": (segmaps, ["I", "D"], 1),
            "every column": (segmaps, None, 1),
            "eight, with detection": (None, EIGHT, 1),
        }
        for name, (segmap, statistics, workers) in cases.items():
            each = seconds(
                partial(simfit.measure, images, segmap, statistics=statistics, workers=workers)
            ) / len(images)
            print(f"  {name:<24}{1e3 * each:6.2f} ms{peer / each:6.0f} times statmorph")


def write_mosaic(folder, side):
    """One galaxy per 4,000 px in fresh noise, with its segmap, written a strip at a time."""
    cell, rng = 63, np.random.default_rng(0)
    images, segmaps = stamps(200, cell, seed=1)
    across = side // cell
    header = fits.PrimaryHDU(np.zeros((1, 1), np.float32)).header
    header.update(NAXIS1=side, NAXIS2=side)
    with fits.StreamingHDU(str(folder / "mosaic.fits"), header) as image:
        header["BITPIX"] = 32
        with fits.StreamingHDU(str(folder / "segmap.fits"), header) as segmap:
            for top in range(0, side, cell):
                chosen, margin = rng.integers(len(images), size=across), ((0, 0), (0, side - across * cell))
                labels = top // cell * across + 1 + np.arange(across)
                strip = np.pad(np.hstack(images[chosen]), margin) + 0.3 * rng.standard_normal((cell, side))
                image.write(strip[: side - top].astype(np.float32))
                segmap.write(
                    np.pad(np.hstack(segmaps[chosen] * labels[:, None, None]), margin)[: side - top].astype(
                        np.int32
                    )
                )


def on_the_command_line(mosaics):
    with tempfile.TemporaryDirectory() as scratch:
        folder, images = Path(scratch), stamps(100)[0]
        out = ["-o", folder / "out.fits"]
        sky = fits.Header({"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN", "CDELT1": -2e-5, "CDELT2": 2e-5})
        fits.writeto(folder / "stamp.fits", images[0], sky)
        fits.writeto(folder / "cube.fits", np.tile(images, (100, 1, 1)))
        (folder / "stamps").mkdir()
        for i in range(1000):
            fits.writeto(folder / "stamps" / f"{i}.fits", images[i % 100])
        cases = {
            "one stamp, first run": ("stamp.fits", {**os.environ, "NUMBA_CACHE_DIR": str(folder / "numba")}),
            "one stamp": ("stamp.fits", None),
            "folder of 1,000 stamps": ("stamps", None),
            "cube of 10,000 stamps": ("cube.fits", None),
        }
        for name, (path, env) in cases.items():
            print(
                "{:<48}{:6.1f} s{:6.2f} GB".format(name, *run_simfit("measure", folder / path, *out, env=env))
            )
        for side in (6300, 20_000) if mosaics else ():
            write_mosaic(folder, side)
            for name, options in {"segmap": ["--segmap", folder / "segmap.fits"], "detection": []}.items():
                cost = run_simfit("measure", folder / "mosaic.fits", *options, *out)
                title = f"{side:,} px, {len(Table.read(out[1])):,} sources, {name}"
                print("{:<48}{:6.1f} s{:6.2f} GB".format(title, *cost), flush=True)
            for name in ("mosaic.fits", "segmap.fits"):
                (folder / name).unlink()


if __name__ == "__main__":
    in_python()
    on_the_command_line("--mosaics" in sys.argv)
