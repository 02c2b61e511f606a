// Rules on shapes, in which a dimension or the rank may be unknown. A function that gives false has logged why.
#ifndef ACOSH_GRAD_SHAPES_H
#define ACOSH_GRAD_SHAPES_H

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "graph/types.h"
#include "log/log.h"

namespace NsAcoshGrad {
constexpr const char* OP_NAME = "AcoshGrad";
constexpr int64_t UNKNOWN_LENGTH = -1;
constexpr int64_t UNKNOWN_RANK = -2;
constexpr size_t MAX_RANK = 8;

using Dims = std::vector<int64_t>;

struct Operand {
    const char* name;
    Dims dims = {};
    ge::DataType type = ge::DT_FLOAT;
};

inline bool HasRank(const Operand& operand) { return operand.dims != Dims{UNKNOWN_RANK}; }

inline bool IsKnown(const Operand& operand)
{
    return std::all_of(operand.dims.begin(), operand.dims.end(), [](int64_t length) { return length >= 0; });
}

inline int64_t Count(const Operand& operand)
{
    int64_t count = 1;
    for (const int64_t length : operand.dims) {
        count *= length;
    }
    return count;
}

inline std::string Describe(const Operand& operand)
{
    std::string text;
    for (const int64_t length : operand.dims) {
        text += (text.empty() ? "" : ", ") + std::to_string(length);
    }
    return std::string(operand.name) + " has shape [" + text + "]";
}

inline std::string TypeOf(const Operand& operand) { return " and ge::DataType " + std::to_string(operand.type); }

inline bool Refuse(const std::string& reason)
{
    OP_LOGE(OP_NAME, "%s", reason.c_str());
    return false;
}

inline bool Produce(const Operand& value, Operand& output)
{
    output.dims = value.dims;
    return true;
}

// What is unknown is not compared, and `first` learns it from `other`.
inline bool Match(Operand& first, const Operand& other)
{
    if (!HasRank(first) || !HasRank(other)) {
        first.dims = HasRank(first) ? first.dims : other.dims;
        return true;
    }
    const auto agree = [](int64_t a, int64_t b) { return a == b || a == UNKNOWN_LENGTH || b == UNKNOWN_LENGTH; };
    if (!std::equal(first.dims.begin(), first.dims.end(), other.dims.begin(), other.dims.end(), agree)) {
        return Refuse(Describe(first) + " and " + Describe(other) + ", but they must have one shape");
    }
    for (size_t axis = 0; axis < first.dims.size(); ++axis) {
        first.dims[axis] = std::max(first.dims[axis], other.dims[axis]);
    }
    return true;
}
} // namespace NsAcoshGrad

#endif // ACOSH_GRAD_SHAPES_H
