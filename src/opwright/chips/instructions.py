"""The dtypes, options and overlaps that each instruction takes, from its page."""

import itertools

_FLOATS = "float16 float32"
_ARITHMETIC = f"{_FLOATS} int16 int32"
_WORDS = "int16 uint16 int32 uint32"
_LONGS = "int64 uint64"
_INTEGERS = f"int8 uint8 {_WORDS} {_LONGS}"
_EVERY = f"{_FLOATS} bfloat16 {_INTEGERS}"
_COMPLEX = "complex32 complex64"
_FLOAT8 = "hifloat8 float8_e4m3fn float8_e5m2 float8_e8m0"
_ROUNDING = "RINT FLOOR CEIL ROUND TRUNC"

# Instructions, their dtypes on architecture 2201, and those on 3510.
_DTYPES = [
    ("Add Sub Max Min", _ARITHMETIC, _EVERY),
    ("Adds Maxs Mins", _ARITHMETIC, f"{_ARITHMETIC} bfloat16 int8 uint8 {_LONGS}"),
    ("Mul", _ARITHMETIC, f"{_FLOATS} bfloat16 {_WORDS} {_LONGS}"),
    ("Muls", _ARITHMETIC, f"{_ARITHMETIC} bfloat16 {_LONGS}"),
    ("Subs", "", f"{_ARITHMETIC} bfloat16 {_LONGS}"),
    ("Div", _FLOATS, f"{_FLOATS} {_WORDS} {_LONGS}"),
    ("Divs", "", f"{_FLOATS} {_LONGS}"),
    # With a configuration. The tables of parameters give Sqrt and Rsqrt float16 alone here, but the page of the
    # register-level Sqrt and both implementations have float32 too.
    (" ".join(f"{name}<1ULP_FTZ_FALSE>" for name in ("Exp", "Ln", "Sqrt", "Rsqrt", "Div", "Reciprocal")), "", _FLOATS),
    ("Sqrt<0ULP_FTZ_FALSE> Rsqrt<0ULP_FTZ_FALSE> Div<0ULP_FTZ_FALSE> Div<0ULP_FTZ_TRUE>", "", "float32"),
    ("Abs", _FLOATS, f"{_ARITHMETIC} int8 int64"),
    ("Neg", "", f"{_ARITHMETIC} int8 int64"),
    ("Relu", f"{_FLOATS} int32", f"{_FLOATS} int32 int64"),
    ("Exp Ln Sqrt Rsqrt LeakyRelu BlockReduce PairReduce", _FLOATS, _FLOATS),
    ("Reciprocal MulAddDst MulAddRelu ReduceSum", _FLOATS, f"{_FLOATS} {_LONGS}"),
    ("Axpy FusedMulAdd", _FLOATS, f"{_FLOATS} bfloat16 {_LONGS}"),
    ("AddRelu SubRelu", f"{_FLOATS} int16", f"{_FLOATS} int16 {_LONGS}"),
    ("And Or", "int16 uint16", _INTEGERS),
    ("Xor", "int16 uint16", "int16 uint16"),
    ("Transpose", "float16 int16 uint16", "float16 int16 uint16"),
    ("Not", "int16 uint16", f"{_FLOATS} {_INTEGERS}"),
    ("ShiftLeft ShiftRight", _WORDS, _INTEGERS),
    ("Compare", f"{_FLOATS} int32", f"{_EVERY} float64"),
    ("Select", _FLOATS, _EVERY),
    ("Duplicate Copy InitGlobalMemory", f"{_FLOATS} bfloat16 {_WORDS}", f"{_EVERY} bool"),
    ("Brcb Gather", f"{_FLOATS} bfloat16 {_WORDS}", _EVERY),
    ("GatherMask", f"{_FLOATS} bfloat16 {_WORDS}", f"{_FLOATS} bfloat16 int8 uint8 {_WORDS}"),
    # The 910s' page lists only int8, uint8, float16 and float32, but the instructions behind it take the rest.
    ("Broadcast", f"{_FLOATS} bfloat16 int8 uint8 {_WORDS}", f"{_EVERY} bool float64"),
    ("CreateVecIndex", _ARITHMETIC, f"{_ARITHMETIC} int8 int64"),
    ("ReduceMax ReduceMin", _FLOATS, f"{_FLOATS} {_WORDS} {_LONGS}"),
    ("WholeReduce", _FLOATS, f"{_FLOATS} {_WORDS}"),
    ("SetAtomic", f"{_ARITHMETIC} bfloat16 int8", f"{_ARITHMETIC} bfloat16 int8"),
    ("Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh Erf Erfc Lgamma", _FLOATS, _FLOATS),
    ("Log Log2 Log10 Sigmoid Floor Ceil Round Trunc Frac Fmod", _FLOATS, _FLOATS),
    ("ClampMax ClampMin Gelu FasterGelu Silu Swish Sum Mean", _FLOATS, _FLOATS),
    ("ReduceSum<pattern>", "float32", f"float32 int32 uint32 {_LONGS}"),
    ("ReduceMax<pattern> ReduceMin<pattern>", _FLOATS, _EVERY),
    ("ReduceMean<pattern> ReduceProd<pattern>", "float32", "float32"),
    ("GetReduceRepeatSumSpr", _FLOATS, _FLOATS),
    ("GetReduceRepeatMaxMinSpr", _FLOATS, ""),
    ("Sort32 MrgSort Extract", _FLOATS, _FLOATS),
    ("Sort", "", _EVERY),
    ("TransDataTo5HD", f"{_FLOATS} int8 uint8 {_WORDS}", f"{_FLOATS} bfloat16 int8 uint8 {_WORDS}"),
    ("Ands Ors", "", f"int16 uint16 {_LONGS}"),
    ("BitwiseAnd BitwiseOr BitwiseXor BitwiseNot", "", _INTEGERS),
    ("LogicalAnd LogicalOr LogicalXor LogicalNot Where", "", f"{_EVERY} bool"),
    ("IsNan IsInf", "", _FLOATS),
    ("Truncate", "", f"{_FLOATS} bfloat16"),
    ("PhiloxRandom", "", "float32 int32 uint32"),
    ("GeGLU SwiGLU CumSum DropOut SelectWithBytesMask AscendQuant RmsNorm DeepNorm", _FLOATS, _FLOATS),
    ("SoftMax SimpleSoftMax LogSoftMax SoftmaxFlashV2 SoftmaxGrad", _FLOATS, _FLOATS),
    ("LayerNorm LayerNormGrad LayerNormGradBeta", _FLOATS, _FLOATS),
    ("Normalize WelfordUpdate WelfordFinalize", _FLOATS, f"{_FLOATS} bfloat16"),
    ("ReGlu AscendDequant AscendAntiQuant", f"{_FLOATS} bfloat16", f"{_FLOATS} bfloat16"),
    ("TopK", _FLOATS, _EVERY),
    ("Pad UnPad", f"{_FLOATS} {_WORDS}", f"{_FLOATS} {_WORDS}"),
    ("Gatherb", "uint16 uint32", _EVERY),
    ("Clamp Interleave", "", _EVERY),
    ("Fma Rint", "", _FLOATS),
    ("IsFinite Hypot", "", f"{_FLOATS} bfloat16"),
    ("ReadGmByPassDCache WriteGmByPassDCache", _INTEGERS, _INTEGERS),
    ("AtomicAdd AtomicMax AtomicMin", "", f"float32 int32 uint32 {_LONGS}"),
    ("AtomicCas AtomicExch", "", "uint32 uint64"),
    ("Add Sub Mul Div Adds Subs Muls Divs Abs Duplicate Select ReduceSum", "", _COMPLEX),
    ("Duplicate Gather Select", "", _FLOAT8),
    ("Fill", f"{_FLOATS} bfloat16 {_WORDS}", f"{_FLOATS} bfloat16 {_WORDS}"),
    ("Sign", _FLOATS, f"{_FLOATS} int64"),
    ("Power", f"{_FLOATS} int32", f"{_FLOATS} bfloat16 int8 uint8 {_WORDS}"),
]

# Cast's source, its destinations and their rounding modes. int32 to float16 ignores the mode.
_CASTS = [
    ("int8", "float16", "NONE"),
    ("uint8", "float16", "NONE"),
    ("int16", "float16", _ROUNDING),
    ("int16", "float32", "NONE"),
    ("float16", "int8 uint8 int16 int32", _ROUNDING),
    ("float16", "float32", "NONE"),
    ("bfloat16", "int32", _ROUNDING),
    ("bfloat16", "float32", "NONE"),
    ("int32", "int16 int64", "NONE"),
    ("int32", "float16", f"NONE {_ROUNDING}"),
    ("int32", "float32", _ROUNDING),
    ("float32", "int16 int32 int64 bfloat16 float32", _ROUNDING),
    ("float32", "float16", f"NONE ODD {_ROUNDING}"),
    ("int64", "int32", "NONE"),
    ("int64", "float32", _ROUNDING),
    ("int4", "float16", "NONE"),
    ("float16", "int4", f"NONE {_ROUNDING}"),
]
# The 950's page omits these, but its implementation takes them.
_CASTS += [("int16", "float16", "NONE"), ("float16", "int8 uint8", "NONE"), ("int32", "float32", "NONE")]
_CASTS_3510 = [
    ("int8", "int16 int32", "NONE"),
    ("uint8", "uint16 uint32", "NONE"),
    ("int16", "uint8 int32 uint32", "NONE"),
    ("uint16", "uint8 uint32", "NONE"),
    ("float16", "bfloat16", _ROUNDING),
    ("bfloat16", "float16", _ROUNDING),
    ("int32", "uint8 uint16", "NONE"),
    ("uint32", "uint8 int16 uint16", "NONE"),
    ("int64", "float64", _ROUNDING),
    ("float64", "bfloat16 float32", _ROUNDING),
    ("float64", "int32 int64", "TRUNC"),
    ("int4", "int16 bfloat16", "NONE"),
    ("int16", "int4", "NONE"),
    ("float4_e2m1", "bfloat16", "NONE"),
    ("float4_e1m2", "bfloat16", "NONE"),
    ("bfloat16", "float4_e2m1 float4_e1m2", _ROUNDING),
    ("hifloat8", _FLOATS, "NONE"),
    ("float16", "hifloat8", "ROUND HYBRID"),
    ("float32", "hifloat8", "ROUND HYBRID"),
    ("float8_e4m3fn", "float32", "NONE"),
    ("float8_e5m2", "float32", "NONE"),
    ("float32", "float8_e4m3fn float8_e5m2", "RINT"),
    ("complex32", "complex64", "NONE"),
    ("complex64", "complex32", f"NONE ODD {_ROUNDING}"),
    ("complex64", "complex64", _ROUNDING),
]

# The 950 takes these only in the form with a count.
_BYTES_AND_LONGS = f"int8 uint8 {_LONGS}"
_ONLY_WITH_A_COUNT_3510 = [
    ("Add Sub Max Min Adds Maxs Mins And Or Not ShiftLeft ShiftRight Select Abs", _BYTES_AND_LONGS),
    ("Mul Muls Subs Div Divs Relu Reciprocal AddRelu SubRelu", _LONGS),
    ("Axpy MulAddDst MulAddRelu FusedMulAdd ReduceSum ReduceMax ReduceMin", _LONGS),
    ("Neg", f"{_ARITHMETIC} int8 int64"),
    ("Compare", f"{_BYTES_AND_LONGS} float64"),
    ("Duplicate", f"{_BYTES_AND_LONGS} bool"),
    ("Cast", "float64"),
]

# Instructions, and what all chips allow or ask of them.
_RULES = [
    ("Compare", ["a tensor into int8", "a tensor into uint8", "a scalar into uint8"]),
    ("Compare", [f"{dtype} into the register" for dtype in _FLOATS.split()]),
    ("Select", [f"uint{bits} bits for {size}-bit elements" for bits in (8, 16, 32, 64) for size in (8, 16, 32, 64)]),
    ("GatherMask", [f"uint{bits} bits for {bits}-bit elements" for bits in (8, 16, 32)]),
    ("ScalarCast", [f"float32 to int32 with CAST_{mode}" for mode in ("RINT", "FLOOR", "CEIL", "ROUND")]),
    ("ScalarCast", ["float32 to float16 with CAST_ODD"]),
    ("Copy", ["dstBlkStride = 0"]),
    ("DataCopyPad", ["any global address"]),
    ("Axpy MulAddDst", ["widening only apart"]),
    ("Add Sub Mul Max Min AddRelu SubRelu", [f"{dtype} accumulating in src1" for dtype in (*_FLOATS.split(), "int32")]),
    ("Trunc Round Gelu FasterGelu", ["in place"]),
    # Their pages forbid it, but they read their source once, with their first instruction.
    ("Floor Ceil Log Log2 Log10", ["in place"]),
]

# The register instructions that do not take every dtype.
_REGISTER_DTYPES = [
    ("Add Sub Max Min Adds Maxs Mins Compare", _EVERY),
    ("Mul MulAddDst", f"{_FLOATS} bfloat16 {_WORDS} {_LONGS}"),
    ("Muls Div Reduce", f"{_FLOATS} {_WORDS} {_LONGS}"),
    ("Abs Neg", f"{_ARITHMETIC} int8 int64"),
    ("Relu", f"{_FLOATS} int32 int64"),
    ("AbsSub", f"{_FLOATS} int64"),
    ("Axpy", f"{_FLOATS} {_LONGS}"),
    ("Exp Sqrt Ln Log Log2 Log10 LeakyRelu Prelu PairReduce", _FLOATS),
    ("MulDstAdd Truncate", f"{_FLOATS} bfloat16"),
    ("ExpSub MulsCast", "float32"),
    ("ReduceDataBlock", f"{_FLOATS} {_WORDS}"),
    ("ShiftLeft ShiftRight", _INTEGERS),
    ("Add Sub Mul Div Adds Muls Abs", _COMPLEX),
    ("AddC SubC Mull", "int32 uint32"),
]


def _products(names: str, *pairs: tuple[str, ...]) -> list[str]:
    sums = {"int4": "int32", "int8": "int32"}
    return [f"{name} {a} by {b} into {sums.get(a, 'float32')}" for name in names.split() for a, b in pairs]


def _scaled(modes: str) -> list[str]:
    """Fixpipe has each of these modes with one scale, and with a scale for each column."""
    return [f"Fixpipe {prefix}{mode}" for mode in modes.split() for prefix in ("", "V")]


_CUBE = [
    *_products("Mmad Matmul", *((dtype, dtype) for dtype in (*_FLOATS.split(), "bfloat16", "int8"))),
    *(f"Fixpipe {mode}" for mode in ("NoQuant", "F322F16", "F322BF16")),
    *_scaled("DEQF16 REQ8 QF322B8_PRE"),
]

# Options that only one architecture has.
_OPTIONS_2201 = ["ShiftRight roundEn", *_products("Mmad Matmul", ("int4", "int4"))]
_OPTIONS_3510 = [
    *_products("Mmad Matmul", ("hifloat8", "hifloat8")),
    *_products("Mmad Matmul MmadMx", *itertools.product(("float8_e4m3fn", "float8_e5m2"), repeat=2)),
    *_scaled("QF322FP8_PRE QF322HIF8_PRE QF322HIF8_PRE_HYBRID QS322BF16_PRE QF322F16_PRE QF322BF16_PRE QF322F32_PRE"),
    *_products("Matmul MmadMx", *itertools.product(("float4_e2m1", "float4_e1m2"), repeat=2)),
    "LoadData LoadData2DParamsV2",
    "DataCopyPad PaddingMode::Compact",
    *(
        f"Reg::{name} {variant}"
        for names, dtypes in _REGISTER_DTYPES
        for name in names.split()
        for variant in ("only some dtypes", *dtypes.split())
    ),
    *(f"Reduce{kind}<pattern> srcInnerPad = false" for kind in ("Sum", "Max", "Min", "Mean", "Prod")),
    *(
        f"{name} {dtype} only with a count"
        for names, dtypes in _ONLY_WITH_A_COUNT_3510
        for name in names.split()
        for dtype in dtypes.split()
    ),
]


def _offered(column: int, casts: list[tuple[str, str, str]], ordered: str) -> frozenset[str]:
    """The vector instructions of the architecture in that `column` of `_DTYPES`.

    `ordered` are the dtypes that Compare takes in every mode.
    """
    found: set[str] = set()
    for row in _DTYPES:
        found.update(f"{name} {dtype}" for name in row[0].split() for dtype in row[column].split())
    for source, goals, modes in casts:
        found.update(f"Cast {source} to {goal} with CAST_{mode}" for goal in goals.split() for mode in modes.split())
    for names, rules in _RULES:
        found.update(f"{name} {rule}" for name in names.split() for rule in rules)
    found.update(f"Compare {dtype} in a mode other than EQ" for dtype in ordered.split())
    return frozenset(found)


ARCH_2201 = _offered(1, _CASTS, _FLOATS).union(_CUBE, _OPTIONS_2201)
ARCH_3510 = _offered(2, _CASTS + _CASTS_3510, _EVERY).union(_CUBE, _OPTIONS_3510)
