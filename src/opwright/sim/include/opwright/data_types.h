// The numbers by which CANN knows each dtype, for both the host and the kernel.
#pragma once

// clang-format off
#define SIM_DATA_TYPES(X) \
    X(FLOAT, 0, 4) X(FLOAT16, 1, 2) X(INT8, 2, 1) X(INT32, 3, 4) \
    X(UINT8, 4, 1) X(INT16, 6, 2) X(UINT16, 7, 2) X(UINT32, 8, 4) \
    X(INT64, 9, 8) X(UINT64, 10, 8) X(DOUBLE, 11, 8) X(BOOL, 12, 1) \
    X(STRING, 13, -1) X(COMPLEX64, 16, 8) X(COMPLEX128, 17, 16) X(BF16, 27, 2) \
    X(UNDEFINED, 28, -1) X(INT4, 29, -1) X(UINT1, 30, -1) X(COMPLEX32, 33, 4) \
    X(HIFLOAT8, 34, 1) X(FLOAT8_E5M2, 35, 1) X(FLOAT8_E4M3FN, 36, 1) X(FLOAT8_E8M0, 37, 1) \
    X(FLOAT6_E3M2, 38, -1) X(FLOAT6_E2M3, 39, -1) X(FLOAT4_E2M1, 40, -1) X(FLOAT4_E1M2, 41, -1) \
    X(QINT8, 18, 1) X(QINT16, 19, 2) X(QINT32, 20, 4) X(QUINT8, 21, 1) \
    X(QUINT16, 22, 2) X(RESOURCE, 23, 8) X(VARIANT, 26, 8) X(INT2, 31, -1) \
    X(UINT2, 32, -1) X(DUAL_SUB_INT8, 14, 1) X(DUAL_SUB_UINT8, 15, 1) X(STRING_REF, 24, -1) \
    X(DUAL, 25, 5)
// clang-format on

#define SIM_C_DATA_TYPE(name, number, size) C_DT_##name = number,
enum C_DataType { SIM_DATA_TYPES(SIM_C_DATA_TYPE) };
enum C_Format { C_FORMAT_NCHW = 0, C_FORMAT_NHWC = 1, C_FORMAT_ND = 2 };
