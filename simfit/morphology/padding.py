"""Which pixels hold no data: those not finite, and padding, whether exactly zero or dithered.

Lossy compression (fpack) rounds each row to steps of about a quarter of its noise, after adding a random
offset. Zeros come back as noise that is uniform within half a step, and so far quieter than the sky.
"""

import math

import numpy as np

from .jit import Bools, Floats, at_run_time, kernel
from .level import overall_level
from .noise import MEAN_ABS, is_noise_free, measure_noise
from .pixels import blank, boxcar_taps, flood, median, smooth, total, whole

_ZERO_RUN = 8
_PROBE = 16  # px in a line; enough for their largest modulus to tell dither from sky
_PROBE_SPACING = 8  # px between probed lines, and so the narrowest gap that is sure to be found
# A probe's shape is its mean modulus and half its roughness, over its largest modulus. It is 1.14 for
# uniform noise, or a little less where the step varies, and under 0.87 for correlated Gaussian noise.
_UNIFORM, _GAUSSIAN, _SHAPE_SCATTER = 1.02, 0.87, 0.17
_SILENT = 0.04  # of the sky's sigma: no change of depth leaves a largest modulus this low
_USUAL = 0.18  # of it too: fpack's default stays under this, so less proof is asked there
_HALF_STEP = 0.25, 0.65  # range of the limit on padding, in sigma; the coarsest usual rounding gives 0.5
_CLEAR_OF_ZERO = 8.0  # sigma; a sky this high never comes near the padding
_CHANCE = 1e-7  # that the sky stays within that limit for a whole run
_SPECKLED = 0.36  # share of adjacent pairs with one valid pixel: 0.5 in dither, under 0.15 across an edge
_NEGATIVE, _FLAT = 0.3, 0.6  # shares of pixels that show a subtracted sky, and one that is still there
_REACHES = 1.8, 4.0  # times the typical dither; rows with coarser steps, if left in, can pass for the sky


@kernel
def _mark_runs(image: Floats, limit: float, length: int, runs: Bools) -> None:
    """Mark every ``length`` pixels in a row or a column that all lie within ``limit`` of zero."""
    ny, nx = image.shape
    down = np.zeros(nx, np.int32)
    for y in range(ny):
        along = 0
        for x in range(nx):
            if not abs(image[y, x]) <= limit:
                along = down[x] = 0
                continue
            along += 1
            down[x] += 1
            for back in range(length if along == length else int(along > length)):
                runs[y, x - back] = True
            for back in range(length if down[x] == length else int(down[x] > length)):
                runs[y - back, x] = True


@kernel
def _spread(k: int, count: int, last: int) -> int:
    """The kth of an even ``count`` of places from 0 to ``last``, which a flip leaves where they are."""
    return k * last // (count - 1) if 2 * k < count else last - (count - 1 - k) * last // (count - 1)


@kernel
def _probe(image: Floats) -> Floats:
    """For short lines all over the image: the largest modulus, the mean modulus, the roughness and the axis.

    The first is NaN unless the line holds both signs and nothing missing.
    """
    ny, nx = image.shape
    values = image.ravel()
    probes = np.empty((4, 2 * (ny // _PROBE_SPACING + 2) * (nx // _PROBE_SPACING + 2)))
    n = 0
    for length, across, step, stride in ((nx, ny, at_run_time(1), nx), (ny, nx, nx, at_run_time(1))):
        lines, pieces = 2 * (across // (2 * _PROBE_SPACING) + 1), 2 * ((length + _PROBE) // (2 * _PROBE))
        for line in range(lines if length >= _PROBE else 0):
            for piece in range(pieces):
                start = (
                    _spread(line, lines, across - 1) * stride + _spread(piece, pieces, length - _PROBE) * step
                )
                before, here = values[start], values[start + step]
                low, high, size, rough = min(before, here), max(before, here), abs(before) + abs(here), 0.0
                for k in range(2, _PROBE):
                    after = values[start + k * step]
                    low, high, size = min(low, after), max(high, after), size + abs(after)
                    rough += abs(before - 2.0 * here + after)
                    before, here = here, after
                probes[0, n] = max(high, -low) if low < 0.0 < high and size == size else np.nan
                probes[1, n], probes[2, n] = size / _PROBE, rough / (_PROBE - 2)
                probes[3, n] = step != 1
                n += 1
    return probes[:, :n]


@kernel
def _dither(image: Floats) -> tuple[float, float, bool]:
    """The quietest parts about zero: their typical largest modulus, and two verdicts on their noise.

    Those are the standard errors by which it falls short of uniform, and whether it surely is not Gaussian.
    The modulus is NaN, as in most images, unless other parts are far rougher.
    """
    probes = _probe(image)
    n, typical, rough = probes.shape[1], np.inf, 0
    for k in range(n):
        typical = probes[0, k] if probes[0, k] < typical else typical
    for k in range(n):
        rough += probes[2, k] > 4.0 * typical
    if rough < min(1.0 + 0.04 * n, 50.0):
        return np.nan, np.inf, False
    quiet, previous = np.empty((1, n)), 0.0
    while typical > previous:  # from the quietest probe, climb to the middle of its kind
        for k in range(n):
            quiet[0, k] = probes[0, k] if probes[0, k] < 2.5 * typical else np.nan
        previous, typical = typical, median(quiet)
    shortfall, sure = np.inf, False
    for axis in range(2):  # the step is constant along only one of them
        shape, count = 0.0, 0
        for k in range(n):
            if quiet[0, k] == quiet[0, k] and probes[3, k] == axis:
                shape, count = shape + (probes[1, k] + 0.5 * probes[2, k]) / probes[0, k], count + 1
        error = _SHAPE_SCATTER * math.sqrt(count)
        if count > 0 and total(quiet)[1] > 1:
            shortfall = min(shortfall, (_UNIFORM * count - shape) / error)
        sure |= shape > _GAUSSIAN * count + 4.0 * error
    return typical, shortfall, sure


@kernel
def _has_sky(rest: Floats, artificial: bool) -> bool:
    """Whether the pixels beside some quiet ones hold a sky, rather than a galaxy alone.

    If the quiet ones are plainly ``artificial``, any noisy light that reaches the border will do.
    """
    ny, nx = rest.shape
    negative, on_border = 0, 0
    for y in range(ny):
        for x in range(nx):
            negative += rest[y, x] < 0.0
            on_border += rest[y, x] == rest[y, x] and (y == 0 or x == 0 or y == ny - 1 or x == nx - 1)
    if negative > _NEGATIVE * total(rest)[1] or (
        artificial and on_border >= _ZERO_RUN and not is_noise_free(rest)
    ):
        return True
    sigma = measure_noise(rest).sigma
    level, flat = overall_level(rest, sigma)[0], 0
    for value in rest.ravel():
        flat += int(abs(value - level) < 2.0 * sigma)
    return abs(level) > 5.0 * sigma and flat > _FLAT * total(rest)[1]


@kernel
def _mark_dither(image: Floats, padded: Bools) -> bool:
    """Mark the quietest dithered padding, and tell whether there was any."""
    typical, shortfall, sure = _dither(image)
    if typical != typical:
        return False
    sigma, rest = np.nan, image
    for reach in _REACHES:
        quiet = np.zeros(image.shape, np.bool_)
        _mark_runs(image, reach * typical, at_run_time(_PROBE), quiet)
        rest = blank(image, quiet)
        sigma = measure_noise(rest).sigma
        if typical < _HALF_STEP[1] * sigma:
            break
    uniform = shortfall < (2.5 if typical < _USUAL * sigma else 0.7)
    if not typical < (_HALF_STEP[1] if uniform else _SILENT) * sigma or not _has_sky(rest, uniform and sure):
        return False
    limit = min(max(3.0 * typical / sigma, _HALF_STEP[0]), _HALF_STEP[1])
    quiet = np.zeros(image.shape, np.bool_)
    _mark_runs(image, limit * sigma, math.ceil(math.log(_CHANCE) / math.log(MEAN_ABS * limit)), quiet)
    level = abs(overall_level(rest, sigma)[0])
    if level > _CLEAR_OF_ZERO * sigma:  # so even the rows with the coarsest steps can be told from it
        _mark_runs(image, 0.3 * level, at_run_time(4), quiet)
    values, marks, summed, squares, n = image.ravel(), quiet.ravel(), 0.0, 0.0, 0
    for i in range(values.size):
        if marks[i]:
            summed, squares, n = summed + values[i], squares + values[i] ** 2, n + 1
    if not abs(summed) < math.sqrt(squares) * (3.5 + 0.05 * math.sqrt(n)):  # dither averages to zero
        return False
    for i in range(values.size):
        padded.ravel()[i] |= marks[i]
    return True


@kernel
def mark_map_gaps(noise_map: Floats, missing: Bools) -> None:
    """Mark where a noise map is not valid, and its dithered padding.

    Half of the dither is negative, so invalid pixels speckle it. It ends 3 px past the last of them.
    """
    ny, nx = noise_map.shape
    values, marks, count = noise_map.ravel(), missing.ravel(), 0
    for i in range(values.size):
        invalid = not 0.0 <= values[i] < np.inf
        marks[i] |= invalid
        count += invalid
    if count < _PROBE:
        return
    gaps, changes = np.empty((ny, nx)), np.zeros((ny, nx))
    for y in range(ny):
        for x in range(nx):
            gaps[y, x] = not 0.0 <= noise_map[y, x] < np.inf
            for j, i in ((max(y - 1, 0), x), (y, max(x - 1, 0))):
                if gaps[j, i] != gaps[y, x]:
                    changes[j, i] += 0.25
                    changes[y, x] += 0.25
    near = smooth(gaps, whole(gaps), boxcar_taps(7.0))
    dither = flood(near, 0.01, smooth(changes, whole(gaps), boxcar_taps(7.0)), _SPECKLED).ravel()
    for i in range(values.size):
        marks[i] |= dither[i] > 0.0


@kernel
def missing_pixels(image: Floats) -> Bools:
    """Pixels that hold no data: those not finite, and padding beside a real sky.

    Where nothing else looks like sky, as in a noise-free model or a galaxy cut to its footprint, the
    zeros are the sky.
    """
    missing = np.empty(image.shape, np.bool_)
    values, marks = image.ravel(), missing.ravel()
    zeros = 0
    for i in range(values.size):
        marks[i] = not abs(values[i]) < np.inf
        zeros += values[i] == 0.0
    rest = image
    if zeros >= _ZERO_RUN:
        padded = missing.copy()
        _mark_runs(image, 0.0, at_run_time(_ZERO_RUN), padded)
        rest = blank(image, padded)
        if _has_sky(rest, zeros > 0):
            missing = padded
    for _ in range(3):  # parts of an image may have been rounded in steps of different sizes
        if not _mark_dither(rest, missing):
            break
        _mark_runs(image, 0.0, at_run_time(_ZERO_RUN), missing)
        rest = blank(image, missing)
    return missing
