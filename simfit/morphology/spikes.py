"""Hot and cold pixels and cosmic rays: finding features that are sharper than any star.

A spike is a group of pixels that is one or two wide wherever a row or a column cuts it. Light that came
through a telescope lifts the pixels on either side of such a cut, the shoulders, and a spike does not.
"""

import math

import numpy as np

from .edges import FEWEST, edges_at, steepness
from .jit import Floats, Ints, at_run_time, kernel
from .pixels import crop, median, neighbour_steps, peak

_WIDEST = 7  # px across a hit that can be interpolated over
MARGIN = _WIDEST + 2  # px that a cut, or the patch that gives the local noise, reaches past a pixel
FAINTEST = 7.0  # sigma; noise makes a spike this high in under one pixel of 10^9
_MEMBER = 3.5  # sigma by which a pixel exceeds its surroundings to join a spike
_SHARES = 0.08, 0.3, 0.6  # of its seed's excess, at which a spike is outlined: tracks are uneven
_RIPPLE = 1e-3  # of the peak: more than drawing by Fourier transform leaves in a model without noise
_LONGEST = 400  # px in a spike
# Shoulders over the height above them, for cuts one and two pixels wide: those of a star of FWHM 1.35 px,
# which noise must not explain, and of one of 1.1 px, which are the limit however faint the noise.
_STAR = 0.28, 0.035
_SHARPEST = 0.11, 0.01
_LIFT = 0.09  # the same limit for `_lift`, which is at least 0.17 for a star of FWHM 1.4 px
_SURE = 3.2  # standard errors by which the shoulders fall short of that star's
# FWHM in px of a star whose edges a wide hit must outdo: if it is a track, and if it is round as a star is.
_NARROWEST, _NARROWEST_BLOB = 1.35, 1.15
_RING, _RING_RADIUS = 0.08, 4.0  # most of a star's peak in its first ring, and px out to which that holds
_RAYS = 12  # px; a star's pattern is followed this far, falling as the square of the radius
_CUSP = 2.0  # a cusp falls this many times faster from 1 to 2 px than from 2 to 3; a blurred core does not
_SEED = 0.8 * FAINTEST  # sigma; a first, rough estimate of a spike's height may fall this short


@kernel
def _is_sharp(values: Floats, at: int, step: int, sign: float, sigma: float) -> bool:
    """A quick, lenient test of a pixel along one axis: alone, or with the higher of its neighbours."""
    step = step if sign * values[at + step] >= sign * values[at - step] else -step
    for width in range(1, 3):
        shoulders = 0.5 * sign * (values[at - step] + values[at + width * step])
        beyond = 0.5 * sign * (values[at - 2 * step] + values[at + (width + 1) * step])
        height = sign * values[at] - shoulders
        if height > _SEED * sigma and not shoulders - beyond > 0.5 * height / width**2 + sigma:
            return True
    return False


@kernel
def _excess(image: Floats, at: int, known: Floats) -> float:
    """A pixel less the median of the 5 x 5 around it. ``known`` remembers the answers."""
    if known[at] != known[at]:
        y, x = divmod(at, image.shape[1])
        if image[y, x] == image[y, x]:
            known[at] = image[y, x] - median(crop(image, (y - 2, y + 3, x - 2, x + 3), np.nan))
    return known[at]


@kernel
def _outline(image: Floats, seed: int, sign: float, least: float, sigma: float, work: tuple) -> Ints:
    """The pixels joined to ``seed`` whose excess reaches ``least``, which are also marked in ``work``.

    Unless ``sigma`` is NaN they must each be sharp too, which parts a track from a core that it crosses.
    """
    (known, inside, _), values, width = work, image.ravel(), image.shape[1]
    members = np.empty(_LONGEST + 8, np.int32)
    members[0], inside[seed], done, n = seed, 1, 0, 1
    while done < n < _LONGEST:
        for step in neighbour_steps(image.shape[1]):
            at = at_run_time(members[done] + step)
            if inside[at]:
                continue
            excess = known[at] if known[at] == known[at] else _excess(image, at, known)  # spares a call
            if sign * excess >= least:
                sharp = sigma != sigma
                for along in (at_run_time(1), width):
                    sharp = sharp or _is_sharp(values, at, along, sign, sigma)
                if sharp:
                    members[n], inside[at], n = at, 1, n + 1
        done += 1
    return members[:n]


@kernel
def _local_noise(image: Floats, seed: int, inside: Ints) -> float:
    """The scatter around a spike, from second differences. It takes in shot noise and fine structure."""
    values, width = image.ravel(), image.shape[1]
    bends = np.full((2, 49), np.nan)
    for k in range(49):
        at = seed + (k // 7 - 3) * width + k % 7 - 3
        for axis, step in enumerate((at_run_time(1), width)):
            if not (inside[at - step] or inside[at] or inside[at + step]):
                bends[axis, k] = abs(values[at - step] - 2.0 * values[at] + values[at + step])
    count = np.inf  # where photons are few, the scatter is no less than one of them
    for bend in bends.ravel():
        count = bend if 0.0 < bend < count else count
    return max(median(bends) / (0.6745 * math.sqrt(6.0)), count if count < np.inf else 0.0)


@kernel
def cut(inside: Ints, at: int, step: int) -> tuple[int, int]:
    """The first pixel before and the first after a marked run, looking no more than `_WIDEST` px each way."""
    before, after = at - step, at + step
    while inside[before] and before > at - _WIDEST * step:
        before -= step
    while inside[after] and after < at + _WIDEST * step:
        after += step
    return before, after


@kernel
def _is_track(members: Ints, excess: Floats, width: int) -> bool:
    """Whether a group's brighter pixels span more than a star's core can."""
    highest = 0.0
    for at in members:
        highest = max(highest, abs(excess[at]))
    top, bottom, left, right = excess.size, 0, width, 0
    for at in members:
        if abs(excess[at]) > 0.25 * highest:
            y, x = divmod(at, width)
            top, bottom, left, right = min(top, y), max(bottom, y), min(left, x), max(right, x)
    return max(bottom - top, right - left) >= 3


@kernel
def _lift(image: Floats, at: int) -> float:
    """A pixel's four shoulders less the paraboloid through the next eight pixels, which follows a core closely."""
    values, lift = image.ravel(), 0.0
    for step, across in ((at_run_time(1), image.shape[1]), (image.shape[1], at_run_time(-1))):
        for side in (step, -step):
            lift += values[at + side] + 0.5 * values[at + 2 * side]
            lift -= 0.75 * (values[at + side + across] + values[at + side - across])
    return 0.25 * lift


@kernel
def _is_spike(image: Floats, members: Ints, inside: Ints, sign: float, sigma: float, track: bool) -> bool:
    """Whether a group stands clear of the noise ``sigma``, with shoulders too low for a star or a cusp."""
    values = image.ravel()
    sums = np.zeros((2, 5))  # along each axis: cuts, heights, shoulders, and the two limits on those
    falling, inner_fall, outer_fall = sign > 0.0, 0.0, 0.0
    for at in members:
        narrow = False
        for axis, step in enumerate((at_run_time(1), image.shape[1])):
            before, after = cut(inside, at_run_time(at), step)
            width = (after - before) // step - 1
            narrow |= width <= 2
            if width > 2 or before != at - step or width == members.size == 2:
                continue
            # A blurred line is wider where it is cut obliquely, so a track's steps are judged as thin cuts.
            across = image.shape[1] + 1 - step
            start, end = cut(inside, at_run_time(at), across)
            wide = int(width == 2 and (not track or end - start > 4 * across))
            first = 0.5 * sign * (values[before] + values[after])
            second = 0.5 * sign * (values[before - step] + values[after + step])
            third = 0.5 * sign * (values[before - 2 * step] + values[after + 2 * step])
            if first != first or second != second:
                continue
            height = 0.5 * sign * (values[at] + values[after - step]) - first
            # The light beneath bends too. Its parabola is taken out, as far as it is more than noise.
            bend = second - third if third == third else 0.0
            shoulders = first - second - 0.6 * math.copysign(max(abs(bend) - 2.0 * sigma, 0.0), bend)
            if wide and bend > 0.0:  # a star between pixels may have its dark ring on the shoulders
                shoulders = first - third
            if shoulders < -2.0 * sigma:  # another source nearby; or, for a trough, the ridge that it crosses
                shoulders = -shoulders if members.size == 2 or (sign < 0.0 and members.size > 1) else -sigma
            star, sharpest = _STAR[wide] * height, _SHARPEST[wide] * height
            for k, value in enumerate((1.0, height, shoulders, star, sharpest)):
                sums[axis, k] += value
            falling &= values[before] > values[before - step] and values[after] > values[after + step]
            inner_fall, outer_fall = inner_fall + first - second, outer_fall + second - third
        if not narrow:
            return False
    cuts, height, shoulders = sums[0, 0] + sums[1, 0], sums[0, 1] + sums[1, 1], sums[0, 2] + sums[1, 2]
    error = sigma * math.sqrt(cuts)
    if cuts < max(2.0, 0.4 * members.size) or height < math.sqrt(2.0) * FAINTEST * error:
        return False
    if falling and inner_fall > max(_CUSP * outer_fall, 4.0 * error):
        return False
    level = True
    for axis in range(2):
        if sums[axis, 1] < 0.7 * FAINTEST * sigma * sums[axis, 0]:
            return False
        level &= sums[axis, 2] <= sums[axis, 4] + 3.0 * sigma * math.sqrt(sums[axis, 0])
    if members.size == 1:
        lift, limit = sign * _lift(image, at_run_time(members[0])), _LIFT * height / cuts
        if sign < 0.0 or abs(lift) < limit - 1.5 * sigma:  # no star is negative
            return sign > 0.0 or not lift > 2.0 * limit + sigma
        level &= not lift > limit + sigma
    return level and shoulders < min(sums[0, 3] + sums[1, 3] - _SURE * error, sums[0, 4] + sums[1, 4])


@kernel
def _diffracted(image: Floats, at: int, known: Floats) -> float:
    """The most that the rings and rays of a nearby star or nucleus could add to a pixel. They are thin too."""
    y, x = divmod(at, image.shape[1])
    brightest, star, share = 0.0, at, 0.0
    for j in range(max(y - _RAYS, 0), min(y + _RAYS + 1, image.shape[0])):
        for i in range(max(x - _RAYS, 0), min(x + _RAYS + 1, image.shape[1])):
            fall = _RING_RADIUS**2 / max((j - y) ** 2 + (i - x) ** 2, _RING_RADIUS**2)
            if fall * (image[j, i] - image[y, x]) > brightest:
                brightest = fall * (image[j, i] - image[y, x])
                star = j * image.shape[1] + i
                share = _RING * fall
    return share * _excess(image, at_run_time(star), known)


@kernel
def _mark_wide_hit(image: Floats, seed: int, least: float, sigma: float, work: tuple) -> int:
    """Mark a hit that is wider than a spike but has edges as sharp, as when its charge has spread."""
    known, inside, bad = work
    members, bright, edges = _outline(image, seed, 1.0, least, np.nan, work), 0, 0
    for at in members:
        bright += known[at] > _SHARES[1] * known[seed]
    if bright > 2 and members.size < _LONGEST:  # a cusp has one bright pixel
        fwhm = _NARROWEST if _is_track(members, known, image.shape[1]) else _NARROWEST_BLOB
        for at in members:
            edges += edges_at(image.ravel(), at_run_time(at), image.shape[1], sigma, steepness(fwhm))
    found = edges >= FEWEST and not known[seed] < _diffracted(image, seed, known)
    for at in members:
        inside[at], bad[at] = 0, bad[at] | found
    return members.size if found else 0


@kernel
def _mark_spike(image: Floats, seed: int, sign: float, sigma: float, work: tuple[Floats, Ints, Ints]) -> int:
    """Mark the spike that holds ``seed``, if there is one, and give its number of pixels."""
    known, inside, bad = work
    excess, previous = sign * _excess(image, seed, known), 0
    if not excess > _SEED * sigma:
        return 0
    for step in neighbour_steps(image.shape[1]):  # the pixels beside a hot one look cold, and the reverse
        if -sign * _excess(image, at_run_time(seed + step), known) > excess:
            return 0
    for trial in range(2 * len(_SHARES)):
        least = max(_SHARES[trial // 2] * excess, _MEMBER * sigma)
        members = _outline(image, seed, sign, least, 0.5 * sigma if trial % 2 else np.nan, work)
        found = False
        if trial % 2 < members.size < _LONGEST and members.size != previous:
            local = max(sigma, _local_noise(image, seed, inside))
            track = _is_track(members, known, image.shape[1])
            found, previous = _is_spike(image, members, inside, sign, local, track), members.size
            found = found and not excess < _diffracted(image, seed, known)
        for at in members:
            inside[at], bad[at] = 0, bad[at] | found
        if found:
            return members.size
    least = max(_SHARES[0] * excess, _MEMBER * sigma)
    return _mark_wide_hit(image, seed, least, sigma, work) if sign > 0.0 else 0


@kernel
def _seeds(image: Floats, sigma: float) -> Ints:
    """Flat indices of the pixels that are sharp along an axis; complemented for those that are cold."""
    values, width = image.ravel(), image.shape[1]
    seeds, n, limit = np.empty(values.size, np.int32), 0, steepness(_NARROWEST)
    for y in range(MARGIN, image.shape[0] - MARGIN):
        start = y * width + MARGIN
        here, left, right = values[start:], values[start - 1 :], values[start + 1 :]
        below, above, steep = values[start - width :], values[start + width :], 0
        for x in range(width - 2 * MARGIN):
            steep += abs(2.0 * here[x] - left[x] - right[x]) > 2.0 * _SEED * sigma
            steep += abs(2.0 * here[x] - below[x] - above[x]) > 2.0 * _SEED * sigma
        for at in range(start, start + (width - 2 * MARGIN) * (steep > 0)):
            along = 2.0 * values[at] - values[at - 1] - values[at + 1]
            down = 2.0 * values[at] - values[at - width] - values[at + width]
            bend, step = (along, 1) if abs(along) > abs(down) or down != down else (down, width)
            sign = math.copysign(1.0, bend)
            if abs(bend) > 2.0 * _SEED * sigma and (
                _is_sharp(values, at, step, sign, sigma)
                or (sign > 0.0 and edges_at(values, at, width, sigma, limit) > 0)
            ):
                seeds[n], n = (at if sign > 0.0 else ~at), n + 1
    return seeds[:n]


@kernel
def mark_spikes(image: Floats, sigma: float) -> tuple[Ints, Floats]:
    """1 for the pixels of spikes, and their excess; both empty if there are none.

    ``image`` needs a border of `MARGIN` NaN, and ``sigma`` is the noise from one pixel to the next.
    """
    seeds, found = _seeds(image, sigma), 0
    size = image.size if seeds.size else 0
    work = np.full(size, np.nan), np.zeros(size, np.int32), np.zeros(size, np.int32)
    top = peak(image)[0] if seeds.size else 0.0
    least = 0.0 if sigma > 0.01 * _RIPPLE * top else _RIPPLE * top
    for seed in seeds:
        at = at_run_time(max(seed, ~seed))
        if abs(_excess(image, at, work[0])) > least:
            found += _mark_spike(image, at, 1.0 if seed >= 0 else -1.0, sigma, work)
    size = size if found else 0
    return work[2][:size], work[0][:size]
