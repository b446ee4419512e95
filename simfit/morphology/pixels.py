"""Small operations on pixel arrays, shared by the statistics."""

import math

import numpy as np

from .jit import Bools, Box, Floats, Ints, Labels, at_run_time, kernel

_SHORT = 32  # values that insertion sorts faster than buckets do
_MAGNITUDE = 2**63 - 1  # a float's bits but for its sign


@kernel
def crop(image: Floats, box: Box, fill: float) -> Floats:
    """Copy ``box``, with ``fill`` for NaN and for whatever lies off the image."""
    y0, y1, x0, x1 = box
    out = np.full((y1 - y0, x1 - x0), fill)
    left, right = max(x0, 0), min(x1, image.shape[1])
    if left < right:
        for y in range(max(y0, 0), min(y1, image.shape[0])):
            source, target = image[y, left:right], out[y - y0, left - x0 :]
            for i in range(right - left):
                target[i] = source[i] if source[i] == source[i] else fill
    return out


@kernel
def square(x: float, y: float, radius: float) -> Box:
    """The box that holds a circle, with a pixel to spare."""
    return (
        math.floor(y - radius) - 1,
        math.ceil(y + radius) + 2,
        math.floor(x - radius) - 1,
        math.ceil(x + radius) + 2,
    )


@kernel
def whole(image: Floats) -> Box:
    return at_run_time(0), image.shape[0], at_run_time(0), image.shape[1]


@kernel
def widen(box: Box, margin: int) -> Box:
    return box[0] - margin, box[1] + margin, box[2] - margin, box[3] + margin


@kernel
def gaussian_taps(sigma: float) -> Floats:
    """A normalised Gaussian out to four sigma; a single tap for sigma = 0."""
    reach = int(4.0 * sigma + 0.5)
    taps = np.ones(2 * reach + 1)
    total = 1.0
    for i in range(1, reach + 1):
        taps[reach + i] = taps[reach - i] = math.exp(-0.5 * (i / sigma) ** 2)
        total += 2.0 * taps[reach + i]
    for i in range(taps.size):
        taps[i] /= total
    return taps


@kernel
def boxcar_taps(width: float) -> Floats:
    """A centred boxcar of any width: the end pixels count by the share of them that it covers."""
    reach = math.ceil(0.5 * width - 0.5)
    taps = np.empty(2 * reach + 1)
    for i in range(taps.size):
        taps[i] = min(1.0, 0.5 * width + 0.5 - abs(i - reach)) / width
    return taps


@kernel
def _filter(values: Floats, taps: Floats, stride: int, size: int) -> Floats:
    """Apply symmetric taps along one axis of a flattened image, in long loops that vectorise."""
    reach = taps.size // 2
    out = np.empty(size)
    for start in range(0, size, 1024):
        n = min(1024, size - start)
        target, middle, weight = out[start:], values[start + reach * stride :], taps[reach]
        for i in range(n):
            target[i] = weight * middle[i]
        for k in range(reach):
            before, after = values[start + k * stride :], values[start + (2 * reach - k) * stride :]
            weight = taps[k]
            for i in range(n):
                target[i] += weight * (before[i] + after[i])
    return out


@kernel
def smooth(image: Floats, box: Box, taps: Floats) -> Floats:
    """``box`` of the image filtered along both axes, with unusable pixels counted as zero."""
    reach = taps.size // 2
    ny, nx = box[1] - box[0], box[3] - box[2]
    width = nx + 2 * reach
    padded = crop(image, widen(box, reach), 0.0).ravel()
    columns = _filter(padded, taps, width, ny * width)
    rows = _filter(columns, taps, at_run_time(1), ny * width - 2 * reach)
    out = np.empty((ny, nx))
    for y in range(ny):
        source, target = rows[y * width :], out[y]
        for x in range(nx):
            target[x] = source[x]
    return out


@kernel
def peak(image: Floats) -> tuple[float, float, float]:
    """The highest value and its x and y. Ties share the position, so that no direction is favoured."""
    top, sum_x, sum_y, n = -np.inf, 0.0, 0.0, 0.0
    for y in range(image.shape[0]):
        for x in range(image.shape[1]):
            if image[y, x] > top:
                top, sum_x, sum_y, n = image[y, x], 0.0, 0.0, 0.0
            if image[y, x] == top:
                sum_x, sum_y, n = sum_x + x, sum_y + y, n + 1.0
    return top, sum_x / n, sum_y / n


@kernel
def flood(image: Floats, threshold: float, seeds: Floats, seed_level: float) -> Floats:
    """1 on the 8-connected pieces of ``image >= threshold`` that reach ``seeds >= seed_level``, else 0."""
    ny, nx = image.shape
    width = nx + 2
    unseen = np.zeros((ny + 2) * width, np.bool_)
    stack = np.empty(ny * nx, np.int32)
    n = 0
    for y in range(ny):
        for x in range(nx):
            if image[y, x] >= threshold:
                if seeds[y, x] >= seed_level:
                    stack[n] = (y + 1) * width + x + 1
                    n += 1
                else:
                    unseen[(y + 1) * width + x + 1] = True
    steps = neighbour_steps(width)
    done = 0
    while done < n:
        for step in steps:
            other = stack[done] + step
            if unseen[other]:
                unseen[other] = False
                stack[n] = other
                n += 1
        done += 1
    out = np.zeros((ny, nx))
    for y in range(ny):
        for x in range(nx):
            out[y, x] = image[y, x] >= threshold and not unseen[(y + 1) * width + x + 1]
    return out


@kernel
def neighbour_steps(width: int) -> tuple[int, int, int, int, int, int, int, int]:
    """Offsets of a pixel's eight neighbours in a flattened image."""
    one = at_run_time(1)
    return -width - 1, -width, 1 - width, -one, one, width - 1, width, width + 1


@kernel
def keep(image: Floats, where: Floats) -> Floats:
    """The image, with NaN wherever ``where`` is not positive."""
    out = np.empty(image.shape)
    source, chosen, target = image.ravel(), where.ravel(), out.ravel()
    for i in range(source.size):
        target[i] = source[i] if chosen[i] > 0.0 else np.nan
    return out


@kernel
def blank(image: Floats, where: Bools) -> Floats:
    """The image, with NaN on the marked pixels."""
    out = np.empty(image.shape)
    source, marks, target = image.ravel(), where.ravel(), out.ravel()
    for i in range(source.size):
        target[i] = np.nan if marks[i] else source[i]
    return out


@kernel
def total(image: Floats) -> tuple[float, int]:
    """The sum and the number of the pixels that are not NaN."""
    flux, n = 0.0, 0
    values = image.ravel()
    for i in range(values.size):
        usable = values[i] == values[i]
        flux += values[i] if usable else 0.0
        n += usable
    return flux, n


@kernel
def _bucket(keys: Labels, places: Ints, start: int, stop: int, pending: Ints, waiting: int) -> int:
    """Group ``start:stop`` by the keys' leading bits. Groups still long are put on the stack ``pending``."""
    own, ranked = keys[start:stop].copy(), places[start:stop].copy()
    low, high = own[0], own[0]
    for key in own:
        low, high = min(low, key), max(high, key)
    if low == high:
        return waiting
    shift = 0
    while (high >> shift) - 2 * own.size > low >> shift:
        shift += 1
    low >>= shift
    ends = np.zeros((high >> shift) - low + 1, np.int32)
    for key in own:
        ends[(key >> shift) - low] += 1
    for k in range(ends.size):
        count, ends[k] = ends[k], start
        if count > _SHORT:
            pending[waiting], pending[waiting + 1] = start, start + count
            waiting += 2
        start += count
    for i in range(own.size):
        k = (own[i] >> shift) - low
        keys[ends[k]], places[ends[k]] = own[i], ranked[i]
        ends[k] += 1
    return waiting


@kernel
def descending(image: Floats) -> tuple[Floats, Ints]:
    """The values that are not NaN, brightest first, and their places in the flattened image.

    It is a radix sort on the values' bits, so its time is linear in their number whatever their order.
    """
    flat = image.ravel()
    bits = flat.view(np.int64)
    keys, places = np.empty(flat.size, np.int64), np.empty(flat.size, np.int32)
    n = 0
    for i in range(flat.size):
        keys[n], places[n] = (bits[i] & _MAGNITUDE if bits[i] < 0 else -bits[i]), i
        n += flat[i] == flat[i]
    pending = np.empty(2 * (n // _SHORT + 1), np.int32)
    pending[0], pending[1], waiting = 0, n, at_run_time(2 * (n > _SHORT))
    while waiting:
        waiting = _bucket(keys, places, pending[waiting - 2], pending[waiting - 1], pending, waiting - 2)
    for i in range(1, n):
        key, place, k = keys[i], places[i], i
        while k > 0 and keys[k - 1] > key:
            keys[k], places[k] = keys[k - 1], places[k - 1]
            k -= 1
        keys[k], places[k] = key, place
    values = np.empty(n)
    for i in range(n):
        values[i] = flat[places[i]]
    return values, places[:n]


@kernel
def median(image: Floats) -> float:
    """The median of the pixels that are not NaN; NaN if there are none."""
    values = descending(image)[0]
    n = values.size
    return 0.5 * (values[n // 2] + values[(n - 1) // 2]) if n else np.nan


@kernel
def any_within(pixels: Bools, x: float, y: float, radius: float) -> bool:
    """Whether a marked pixel has its centre inside the circle."""
    y0, y1, x0, x1 = square(x, y, radius)
    for j in range(max(y0, 0), min(y1, pixels.shape[0])):
        for i in range(max(x0, 0), min(x1, pixels.shape[1])):
            if pixels[j, i] and (i - x) ** 2 + (j - y) ** 2 <= radius**2:
                return True
    return False


@kernel
def paste(target: Floats, image: Floats, box: Box) -> None:
    """Undo `crop`: write ``image`` back where ``box`` overlaps the target."""
    for y in range(max(box[0], 0), min(box[1], target.shape[0])):
        for x in range(max(box[2], 0), min(box[3], target.shape[1])):
            target[y, x] = image[y - box[0], x - box[2]]


@kernel
def bounds_of(segmap: Labels, label: int) -> Box:
    """The box around a label's pixels; an empty one if it has none."""
    ny, nx = segmap.shape
    y0, y1, x0, x1 = ny, 0, nx, 0
    for j in range(ny):
        labels, n = segmap[j], 0
        for i in range(nx):
            n += labels[i] == label
        for i in range(nx if n else 0):
            if labels[i] == label:
                y0, y1, x0, x1 = min(y0, j), j + 1, min(x0, i), max(x1, i + 1)
    return y0, y1, x0, x1
