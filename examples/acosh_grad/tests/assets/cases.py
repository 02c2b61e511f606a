"""AcoshGrad's test cases, their tensors and the rule that judges a result.

In a case's folder, NAME.bin is a tensor before the call, NAME.out.bin is that tensor after it, and NAME.golden.npy is
what it should be. NAME.rough.npy is the golden as float32 computes it.
"""

import math

import golden
import numpy as np

# Shapes and dtypes are listed in the order of TENSORS.
TENSORS = ["y", "dy", "z"]
INPUTS = ["y", "dy"]
WRITTEN = ["z"]

# The vendor's mixed tolerance. SHARE of the elements must be within the relative and the absolute part together, and
# all within the limit or within LIMIT_ULP. Integers, infinities and NaN must be exact.
TOLERANCES = {
    "float32": (0.0009765625, 1.52587890625e-05, 0.01),
    "float16": (0.001953125, 0.001953125, 0.1),
    "bfloat16": (0.015625, 0.015625, 1.0),
}
SHARE = 0.99
LIMIT_ULP = 32
MANTISSA_BITS = {"float64": 52, "float32": 23, "float16": 10, "bfloat16": 7}
SMALLEST = {
    "float64": 2.0**-149,
    "float32": 2.0**-149,
    "float16": 2.0**-24,
    "bfloat16": 2.0**-133,
}

# That rule alone passes zeros for small results, and anything within the limit for 1% of them. So every element must
# also meet a rule that knows the result's scale. It allows SLACK times the relative tolerance, of the element's size
# plus the median size, and NOISE times the error of the rough golden.
SLACK = 1
NOISE = 16

# Floats lie in these ranges. With "bounds", each input also holds each of BOUNDS, or its integer dtype's extremes.
RANGES = {"unit": (0.05, 0.95), "signed": (-4, 4), "bounds": (0.05, 0.95)}
BOUNDS = [0.0, -0.0, 1.0, -1.0, 1 + 2**-7, -1 - 2**-7, 2**-14, np.inf, -np.inf, np.nan]

CASES = {
    "empty": {
        "shapes": [(0,), (0,), (0,)],
        "scalars": {},
        "attributes": {},
        "values": "unit",
    },
    "one_element": {
        "shapes": [(1,), (1,), (1,)],
        "scalars": {},
        "attributes": {},
        "values": "unit",
    },
    "one_short_block": {
        "shapes": [(7,), (7,), (7,)],
        "scalars": {},
        "attributes": {},
        "values": "unit",
    },
    "ragged": {
        "shapes": [(7, 143), (7, 143), (7, 143)],
        "scalars": {},
        "attributes": {},
        "values": "unit",
    },
    "aligned": {
        "shapes": [(16, 64), (16, 64), (16, 64)],
        "scalars": {},
        "attributes": {},
        "values": "unit",
    },
    "several_cores": {
        "shapes": [(16, 1024), (16, 1024), (16, 1024)],
        "scalars": {},
        "attributes": {},
        "values": "unit",
    },
    "large_ragged": {
        "shapes": [(263, 1021), (263, 1021), (263, 1021)],
        "scalars": {},
        "attributes": {},
        "values": "unit",
    },
    "large": {
        "shapes": [(1024, 1024), (1024, 1024), (1024, 1024)],
        "scalars": {},
        "attributes": {},
        "values": "unit",
    },
    "ragged_signed": {
        "shapes": [(7, 143), (7, 143), (7, 143)],
        "scalars": {},
        "attributes": {},
        "values": "signed",
    },
    "ragged_bounds": {
        "shapes": [(7, 143), (7, 143), (7, 143)],
        "scalars": {},
        "attributes": {},
        "values": "bounds",
    },
}


def generate(name, combination, folder):
    """Writes the tensors and the golden of a case. `combination` is a place in golden.COMBINATIONS."""
    case, generator = CASES[name], np.random.default_rng(0)
    folder.mkdir(parents=True, exist_ok=True)
    inputs = []
    for place, tensor in enumerate(TENSORS):
        shape, dtype = (
            case["shapes"][place],
            np.dtype(golden.COMBINATIONS[combination][place]),
        )
        if tensor in case["scalars"]:
            values = np.full(shape, case["scalars"][tensor]).astype(dtype)
        elif tensor in INPUTS:
            values = _random(
                generator, math.prod(shape), dtype, case["values"], place
            ).reshape(shape)
        else:  # NaN in every float dtype, so that an element that is never written fails
            values = np.full(math.prod(shape) * dtype.itemsize, 0xFF, np.uint8)
        values.tofile(folder / f"{tensor}.bin")
        (folder / f"{tensor}.out.bin").unlink(missing_ok=True)
        inputs.append(values)
    for tensor, values in golden.exact(
        *inputs[: len(INPUTS)], **case["attributes"]
    ).items():
        np.save(folder / f"{tensor}.golden.npy", values)
    for tensor, values in golden.rough(
        *inputs[: len(INPUTS)], **case["attributes"]
    ).items():
        np.save(folder / f"{tensor}.rough.npy", values)


def compare(combination, folder):
    """The errors and the verdict for each tensor that is written."""
    errors = {}
    for tensor in WRITTEN:
        dtype = np.dtype(golden.COMBINATIONS[combination][TENSORS.index(tensor)])
        expected = np.load(folder / f"{tensor}.golden.npy").ravel()
        rough = np.load(folder / f"{tensor}.rough.npy").ravel()
        path = folder / f"{tensor}.out.bin"
        if not path.is_file() or path.stat().st_size != expected.size * dtype.itemsize:
            errors[tensor] = {
                "passed": False,
                "fault": f"{path.name} is missing or has the wrong size",
            }
        else:
            with np.errstate(all="ignore"):
                errors[tensor] = _errors(
                    np.fromfile(path, np.uint8 if dtype.kind == "b" else dtype),
                    expected,
                    rough,
                )
    return errors


def _random(generator, count, dtype, kind, place):
    if dtype.kind == "b":
        return generator.integers(0, 2, count).astype(dtype)
    if dtype.kind in "iu":
        values = generator.integers(
            -3 if kind == "signed" and dtype.kind == "i" else 0, 4, count
        )
        bounds = [np.iinfo(dtype).min, np.iinfo(dtype).max]
    else:
        values, bounds = generator.uniform(*RANGES[kind], count), BOUNDS
    if kind == "bounds":  # each input has them in elements of its own
        values[(place * len(BOUNDS) + np.arange(len(bounds))) % count] = bounds
    return values.astype(dtype)


def _allowed_by_scale(expected, rough, dtype):
    """A golden of nothing but zeros has no scale, and is left to the vendor's rule."""
    size, noise = np.abs(expected), np.abs(rough - expected)
    known = np.isfinite(noise)
    sizes = size[np.isfinite(size) & (size > 0)]
    if not sizes.size:
        return np.inf
    usual_noise = np.quantile(noise[known], 0.9) if known.any() else 0
    noise = np.maximum(np.where(known, noise, 0), usual_noise)
    return (
        SLACK * TOLERANCES[dtype][0] * (size + np.median(sizes))
        + NOISE * noise
        + SMALLEST[dtype]
    )


def _errors(actual, expected, rough):
    """The largest errors are those among the finite elements."""
    wide, wanted = actual.astype(np.float64), expected.astype(np.float64)
    rounded = expected.astype(actual.dtype)
    same = (actual == rounded) | (np.isnan(wide) & np.isnan(rounded.astype(np.float64)))
    error, size = np.abs(wide - wanted), np.abs(wanted)
    finite = np.isfinite(error)
    within = bounded = in_scale = same
    if actual.dtype.name in TOLERANCES:
        relative, absolute, limit = TOLERANCES[actual.dtype.name]
        ulp = np.ldexp(1.0, np.frexp(size)[1] - 1 - MANTISSA_BITS[actual.dtype.name])
        within = same | (finite & (error <= absolute + relative * size))
        bounded = same | (finite & (error <= np.maximum(limit, LIMIT_ULP * ulp)))
        in_scale = same | (
            finite & (error <= _allowed_by_scale(wanted, rough, actual.dtype.name))
        )
    return {
        "passed": bool(
            within.sum() >= SHARE * within.size and bounded.all() and in_scale.all()
        ),
        "outside_tolerance": int((~within).sum()),
        "outside_scale": int((~in_scale).sum()),
        "max_absolute": float(error[finite].max(initial=0)),
        "max_relative": float((error / (size + 1e-7))[finite].max(initial=0)),
    }
