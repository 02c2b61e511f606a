// How many bytes of scratch each high-level function needs. Tiling functions and kernels read the same figures.
// The pages give none, so they are those of the vendor's Get*MaxMinTmpSize.
#pragma once

#include <algorithm>
#include <string_view>

#include "vector/rounding.h"

namespace AscendC {
enum class ReducePattern : uint32_t { AR, RA, R };
}

namespace sim {
constexpr int64_t kScratchBlock = 32, kScratchRepeat = 256;

// A call is wrong with less than `least`, and gains nothing from more than `most`.
struct ScratchSize {
    int64_t least, most;
};

// What stands in for the vendor's figure in the functions on rows. It is less than any of them needs on a card.
constexpr int64_t kNominalScratch = kScratchBlock;

constexpr ScratchSize SoftmaxScratch(int64_t rows, int64_t columns, int64_t itemSize, bool is2201)
{
    const int64_t block = kScratchBlock / itemSize, row = block + columns + 64;
    const int64_t whole = is2201 ? 0 : rows * (8 + columns) + 256 + RoundUp(rows, 8);
    return {4 * (is2201 ? row : std::max(whole, rows * (block + columns))), 4 * std::max(whole, rows * row)};
}

// The need of an element-wise function.
struct ScratchRate {
    int64_t least = 0, perElement = 0, extra = 0;

    ScratchSize For(int64_t count) const { return {least, std::max(least, perElement * count + extra)}; }
};

// The need of a function that keeps several temporaries of its operand's size.
constexpr ScratchRate Temporaries(int64_t number, int64_t itemSize)
{
    return {number * kScratchRepeat, number * itemSize};
}

inline ScratchRate FunctionScratch(std::string_view name, int64_t itemSize, bool reusesSource)
{
    static constexpr struct {
        std::string_view name;
        int forHalf, forFloat;
    } kTemporaries[] = {
        {"Sin", 8, 3},   {"Cos", 8, 3},     {"Tan", 10, 4},    {"Asin", 6, 2},  {"Acos", 6, 2},  {"Atan", 12, 5},
        {"Sinh", 4, 1},  {"Cosh", 6, 2},    {"Tanh", 4, 1},    {"Asinh", 3, 3}, {"Acosh", 2, 1}, {"Atanh", 4, 1},
        {"Erf", 8, 3},   {"Erfc", 16, 7},   {"Lgamma", 26, 8}, {"Exp", 8, 3},   {"Floor", 2, 0}, {"Ceil", 2, 1},
        {"Trunc", 2, 1}, {"Round", 1, 0},   {"Frac", 4, 0},    {"Fmod", 8, 1},  {"Sign", 3, 3},  {"Xor", 1, 1},
        {"Axpy", 4, 0},  {"Sigmoid", 1, 1},
    };
    if (name == "GeGLU" || name == "SwiGLU" || name == "ReGlu") return {kNominalScratch};
    const bool isFloat = itemSize == sizeof(float);
    if (name == "Gelu" || name == "FasterGelu") return Temporaries(3, sizeof(float));
    if (name == "Exp" && !isFloat) return Temporaries(4, sizeof(float));
    if (name == "Log2" && !isFloat) return Temporaries(1, sizeof(float));
    if (name.substr(0, 5) == "Clamp") return {kScratchRepeat / itemSize, 1};  // a byte for each element
    const bool savesOne = reusesSource && (name == "Sin" || name == "Cos" || name == "Exp" || name == "Lgamma");
    for (const auto& row : kTemporaries) {
        if (row.name == name) return Temporaries(isFloat ? row.forFloat - savesOne : row.forHalf, itemSize);
    }
    return {};
}

// The need of Power on the 910s.
constexpr ScratchRate PowerScratch(bool bothTensors, bool integers, int64_t itemSize)
{
    if (integers) return Temporaries(bothTensors ? 6 : 7, itemSize);
    const int forFloat = bothTensors ? 4 : 5;
    const ScratchRate floats = Temporaries(itemSize == 2 ? 7 : forFloat, sizeof(float));
    return {floats.least + kScratchRepeat, floats.perElement, kScratchRepeat};
}

// The need of Broadcast on the 910s, which spread bytes by way of half.
constexpr ScratchSize BroadcastScratch(int64_t sourceCount, int64_t sourceColumns, int64_t rows, int64_t columns,
                                       int64_t itemSize)
{
    const int64_t size = std::max<int64_t>(itemSize, 2), perBlock = kScratchBlock / size;
    const int64_t halves = itemSize == 1 ? (RoundUp(sourceCount, 16) + RoundUp(rows * columns, 16)) * size : 0;
    const bool isPlain = sourceCount == 1 || sourceCount == rows * columns;
    if (isPlain && !halves) return {0, 0};
    if (isPlain || sourceColumns != 1) return {halves + kScratchBlock, halves + kScratchBlock};
    const int64_t paddedRow = columns % perBlock ? RoundUp(columns * size, kScratchBlock) : 0;
    return {halves + perBlock * (kScratchBlock + paddedRow),
            halves + RoundUp(rows, 8) * kScratchBlock + rows * paddedRow};
}

constexpr int64_t SumScratch(int64_t length, int64_t itemSize)
{
    return RoundUp(UnitsFor(length * itemSize, kScratchRepeat) * itemSize, kScratchBlock);
}

constexpr int64_t MeanScratch(int64_t length, int64_t itemSize, int64_t sumSize)
{
    const int64_t widened = sumSize > itemSize ? RoundUp(length, kScratchBlock / itemSize) * sumSize : 0;
    return RoundUp(UnitsFor(length * sumSize, kScratchRepeat), kScratchBlock) + widened;
}

enum class Fold { Sum, Max, Min, Product };  // the first three as in ReduceType

// The need of a reduction with a pattern. A mean needs what a sum does.
constexpr int64_t PatternScratch(Fold fold, bool eachRow, int64_t rows, int64_t columns, int64_t itemSize,
                                 bool reusesSource)
{
    if (reusesSource) return fold == Fold::Product && eachRow ? kScratchRepeat : 0;
    if (fold == Fold::Sum) itemSize = sizeof(float);
    const int64_t length = eachRow ? columns : rows, rowBytes = columns * itemSize;
    int64_t kept = 1;  // after the first halving
    while (2 * kept <= length) kept *= 2;
    if (kept == length && rows > 1) kept /= 2;
    if (!eachRow) return kept * RoundUp(rowBytes, kScratchBlock);
    switch (fold) {
        case Fold::Sum: return rowBytes <= kScratchRepeat ? 0 : rows * kept * itemSize;
        case Fold::Product: return std::max(kept * itemSize, kScratchBlock) + rows * kScratchBlock + kScratchRepeat;
        default:
            return rowBytes <= kScratchBlock ? 0 : rows * (rowBytes < kScratchRepeat ? kScratchBlock : kScratchRepeat);
    }
}
}  // namespace sim
