// The host's dtypes, shapes, tensors and attributes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "../data_types.h"
#include "formats.h"

namespace ge {
using char_t = char;
using float32_t = float;
using graphStatus = uint32_t;
constexpr graphStatus GRAPH_SUCCESS = 0, GRAPH_FAILED = 0xFFFFFFFF, GRAPH_PARAM_INVALID = 50331649;
constexpr graphStatus GRAPH_NULL_PTR = 50331538, GRAPH_ADD_OVERFLOW = 50331428, GRAPH_MUL_OVERFLOW = 50331427;
constexpr int64_t UNKNOWN_DIM = -1, UNKNOWN_DIM_NUM = -2;
using Status = uint32_t;
constexpr Status SUCCESS = 0, FAILED = 0xFFFFFFFF;

// Whether the result does not fit.
template <typename A, typename B, typename Result>
bool AddOverflow(A a, B b, Result& result)
{
    return __builtin_add_overflow(a, b, &result);
}
template <typename A, typename B, typename Result>
bool MulOverflow(A a, B b, Result& result)
{
    return __builtin_mul_overflow(a, b, &result);
}

#define SIM_ENUMERATOR(name, number, size) DT_##name = number,
enum DataType { SIM_DATA_TYPES(SIM_ENUMERATOR) DT_MAX = 42 };

constexpr int32_t kDataTypeSizeBitOffset = 1000;

inline int GetSizeByDataType(DataType type)
{
#define SIM_SIZE(name, number, size) \
    if (type == DT_##name) return size;
    SIM_DATA_TYPES(SIM_SIZE)
    return -1;
}
inline int64_t GetSizeInBytes(int64_t count, DataType type) { return count * GetSizeByDataType(type); }

class AscendString {
public:
    AscendString(const char* text = "") : text_(text ? text : "") {}
    const char* GetString() const { return text_.c_str(); }
    size_t GetLength() const { return text_.size(); }
    bool operator==(const AscendString& other) const { return text_ == other.text_; }
    bool operator!=(const AscendString& other) const { return text_ != other.text_; }
    bool operator<(const AscendString& other) const { return text_ < other.text_; }

private:
    std::string text_;
};

class Shape {
public:
    Shape() = default;
    explicit Shape(const std::vector<int64_t>& dims) : dims_(dims) {}
    size_t GetDimNum() const { return dims_.size(); }
    int64_t GetDim(size_t axis) const { return axis < dims_.size() ? dims_[axis] : 0; }
    graphStatus SetDim(size_t axis, int64_t dim)
    {
        if (axis >= dims_.size()) return GRAPH_FAILED;
        dims_[axis] = dim;
        return GRAPH_SUCCESS;
    }
    std::vector<int64_t> GetDims() const { return dims_; }
    int64_t GetShapeSize() const  // 0 for a scalar, unlike gert::Shape's
    {
        int64_t size = !dims_.empty();
        for (const int64_t dim : dims_) size = dim < 0 || size < 0 ? UNKNOWN_DIM : size * dim;
        return size;
    }

private:
    std::vector<int64_t> dims_;
};

struct TypeUtils {
    static bool GetDataTypeLength(DataType type, uint32_t& length)
    {
        if (GetSizeByDataType(type) > 0) length = GetSizeByDataType(type);
        return GetSizeByDataType(type) > 0;
    }
    static std::string DataTypeToSerialString(DataType type)
    {
#define SIM_NAME(name, number, size) \
    if (type == DT_##name) return "DT_" #name;
        SIM_DATA_TYPES(SIM_NAME)
        return "DT_UNDEFINED";
    }
    static AscendString DataTypeToAscendString(DataType type) { return DataTypeToSerialString(type).c_str(); }
    static std::string FormatToSerialString(Format format) { return GetFormatName(format); }
    static AscendString FormatToAscendString(Format format) { return GetFormatName(format); }
};
}  // namespace ge

template <>
struct std::hash<ge::AscendString> {
    size_t operator()(const ge::AscendString& text) const { return std::hash<std::string>()(text.GetString()); }
};

namespace gert {
class Shape {
public:
    static constexpr size_t kMaxDimNum = 25;
    static constexpr int64_t kInvalidDimValue = INT64_MIN;

    Shape() = default;
    Shape(std::initializer_list<int64_t> dims)
    {
        for (int64_t dim : dims) AppendDim(dim);
    }
    size_t GetDimNum() const { return rank_; }
    void SetDimNum(size_t rank) { rank_ = rank; }
    int64_t GetDim(size_t axis) const { return axis < kMaxDimNum ? dims_[axis] : kInvalidDimValue; }
    void SetDim(size_t axis, int64_t dim)
    {
        if (axis < kMaxDimNum) dims_[axis] = dim;
    }
    Shape& AppendDim(int64_t dim)
    {
        if (rank_ < kMaxDimNum) dims_[rank_++] = dim;
        return *this;
    }
    bool IsScalar() const { return rank_ == 0; }
    void SetScalar() { rank_ = 0; }
    int64_t GetShapeSize() const
    {
        int64_t size = 1;
        for (size_t axis = 0; axis < rank_; ++axis) size *= dims_[axis];
        return size;
    }
    int64_t& operator[](size_t axis) { return dims_[axis]; }
    const int64_t& operator[](size_t axis) const { return dims_[axis]; }
    bool operator==(const Shape& other) const
    {
        return std::vector<int64_t>(dims_, dims_ + rank_) ==
               std::vector<int64_t>(other.dims_, other.dims_ + other.rank_);
    }
    bool operator!=(const Shape& other) const { return !(*this == other); }

private:
    size_t rank_ = 0;
    int64_t dims_[kMaxDimNum] = {};
};

// No tensor is a view here, so none has strides.
struct Stride : Shape {
    int64_t GetStride(size_t axis) const { return GetDim(axis); }
    void SetStride(size_t axis, int64_t stride) { SetDim(axis, stride); }
    void AppendStride(int64_t stride) { AppendDim(stride); }
};

// A tensor's original shape and format are those in which it is stored, unless the caller has stated others.
struct StorageShape {
    StorageShape() = default;
    StorageShape(std::initializer_list<int64_t> original, std::initializer_list<int64_t> stored) : shape(stored)
    {
        if (Shape(original) != shape) origin = original;
    }
    Shape& MutableStorageShape() { return shape; }
    Shape& MutableOriginShape() { return origin ? *origin : shape; }
    const Shape& GetStorageShape() const { return shape; }
    const Shape& GetOriginShape() const { return origin ? *origin : shape; }
    const Shape& GetShape() const { return GetOriginShape(); }
    Shape shape;
    std::optional<Shape> origin;
};

struct ExpandDimsType {};

struct StorageFormat {
    StorageFormat() = default;
    StorageFormat(ge::Format original, ge::Format stored, const ExpandDimsType&)
        : format(stored), originFormat(original)
    {
    }
    ge::Format GetStorageFormat() const { return format; }
    ge::Format GetOriginFormat() const { return originFormat.value_or(format); }
    ge::Format format = ge::FORMAT_ND;
    std::optional<ge::Format> originFormat;
};

template <typename T>
struct Range {
    T* GetMin() const { return low; }
    T* GetMax() const { return high; }
    void SetMin(T* value) { low = value; }
    void SetMax(T* value) { high = value; }
    T *low = nullptr, *high = nullptr;
};

enum TensorPlacement { kOnDeviceHbm, kOnHost, kFollowing };
struct TensorPlacementUtils {
    static bool IsOnHost(TensorPlacement placement) { return placement != kOnDeviceHbm; }
    static bool IsOnDevice(TensorPlacement placement) { return placement == kOnDeviceHbm; }
};

struct Tensor : StorageFormat {
    Tensor() = default;
    Tensor(const StorageShape& shape, const StorageFormat& format, TensorPlacement place, ge::DataType dtype,
           const void* data)
        : StorageFormat(format), storage(shape), type(dtype), present(true), placement(place), values(data)
    {
    }
    TensorPlacement GetPlacement() const { return placement; }
    const StorageFormat& GetFormat() const { return *this; }
    const StorageShape& GetShape() const { return storage; }
    const Shape& GetStorageShape() const { return storage.shape; }
    const Shape& GetOriginShape() const { return storage.GetOriginShape(); }
    int64_t GetShapeSize() const { return storage.shape.GetShapeSize(); }
    size_t GetSize() const { return ge::GetSizeInBytes(GetShapeSize(), type); }
    ge::DataType GetDataType() const { return type; }
    const void* GetAddr() const { return values; }
    template <typename T>
    const T* GetData() const
    {
        return static_cast<const T*>(values);
    }

    StorageShape storage;
    ge::DataType type = ge::DT_UNDEFINED;
    bool present = false;
    TensorPlacement placement = kOnHost;
    const void* values = nullptr;
};
using CompileTimeTensorDesc = Tensor;

// The tensors that one input of the OpDef stands for: several for a list, and none for an absent one.
struct AnchorInstanceInfo {
    size_t GetInstanceStart() const { return start; }
    size_t GetInstanceNum() const { return count; }
    size_t start, count;
};

struct ContinuousVector {
    size_t GetSize() const { return size; }
    size_t GetCapacity() const { return size; }
    const void* GetData() const { return items; }
    size_t size;
    const void* items;
};
template <typename T>
struct TypedContinuousVector : ContinuousVector {
    const T* GetData() const { return static_cast<const T*>(items); }
};

// As on a card, an attribute is its bytes: an int has 64 bits, a float 32, and a list is a ContinuousVector.
struct RuntimeAttrs {
    template <typename T>
    const T* GetAttrPointer(size_t index) const
    {
        return index < values.size() ? static_cast<const T*>(values[index]) : nullptr;
    }
    const int64_t* GetInt(size_t index) const { return GetAttrPointer<int64_t>(index); }
    const float* GetFloat(size_t index) const { return GetAttrPointer<float>(index); }
    const bool* GetBool(size_t index) const { return GetAttrPointer<bool>(index); }
    const char* GetStr(size_t index) const { return GetAttrPointer<char>(index); }
    const TypedContinuousVector<int64_t>* GetListInt(size_t index) const
    {
        return GetAttrPointer<TypedContinuousVector<int64_t>>(index);
    }
    const TypedContinuousVector<float>* GetListFloat(size_t index) const
    {
        return GetAttrPointer<TypedContinuousVector<float>>(index);
    }
    size_t GetAttrNum() const { return values.size(); }

    std::vector<const void*> values;
};
}  // namespace gert
