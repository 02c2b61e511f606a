// What the high-level functions on rows share. They compute in double, and round each result once.
#pragma once

#include <set>

#include "../row_reductions.h"
#include "../../tiling_structs.h"

namespace sim::rows {
// A value, and why it is undefined if it is. Arithmetic carries that along.
struct Number {
    Number(double value = 0, uint16_t shadow = 0) : value(value), shadow(shadow) {}
    double value;
    uint16_t shadow;
};
inline Number Joined(double value, Number a, Number b) { return {value, a.shadow ? a.shadow : b.shadow}; }
inline Number operator+(Number a, Number b) { return Joined(a.value + b.value, a, b); }
inline Number operator-(Number a, Number b) { return Joined(a.value - b.value, a, b); }
inline Number operator*(Number a, Number b) { return Joined(a.value * b.value, a, b); }
inline Number operator/(Number a, Number b) { return Joined(a.value / b.value, a, b); }
inline Number Max(Number a, Number b) { return Joined(Larger(a.value, b.value), a, b); }
inline Number Exp(Number x) { return {std::exp(x.value), x.shadow}; }
inline Number Rsqrt(Number x) { return {1 / std::sqrt(x.value), x.shadow}; }

using Row = std::vector<Number>;

template <typename Function>
Row Mapped(size_t count, Function function)
{
    Row made(count);
    for (size_t index = 0; index < count; ++index) made[index] = function(index);
    return made;
}
template <typename Function>
Number SumOf(size_t count, Function function)
{
    Number sum;
    for (size_t index = 0; index < count; ++index) sum = sum + function(index);
    return sum;
}
inline Number MaxOf(const Row& row)
{
    Number most = -INFINITY;
    for (const Number& x : row) most = Max(most, x);
    return most;
}

struct Shape {
    int64_t rows, columns, pitch;  // each row is padded to `pitch` elements
};

// One call. Its operands must be aligned, and lie apart from its scratch. An operand that it writes must either start
// where another does, or lie apart from that one.
class Call : public Instruction {
public:
    template <typename T>
    static Call On(const char* name, Shape shape, const Scratch& scratch, Site site,
                   ScratchSize need = {kNominalScratch, kNominalScratch})
    {
        return Call(Vector<T>(name, site), shape, sizeof(T), scratch, need);
    }
    ~Call()
    {
        if (!rows) return;
        UseScratch(*this, scratch_, need_.least, need_.most, operands_);
        for (const Extent& one : operands_) {
            for (const Extent& other : operands_) {
                if (&one != &other && written_.count(one.at.address))
                    CheckApart(*this, {one.at, one.size, "destination"}, {other.at, other.size, "other operand"});
            }
        }
    }

    template <typename T>
    Row Get(const AscendC::LocalTensor<T>& tensor, int64_t first, int64_t count)
    {
        const Bytes bytes = GetBytes(tensor.at, first, count);
        return Mapped(count,
                      [&](size_t at) { return Number(Wide<T>(bytes.Get<T>(at)), bytes.ShadowOf(at, sizeof(T))); });
    }
    // The elements from the row's end up to `room` become undefined.
    template <typename T>
    void Put(const AscendC::LocalTensor<T>& tensor, int64_t first, const Row& row, int64_t room = 0)
    {
        const int64_t count = std::max<int64_t>(row.size(), room);
        Bytes bytes(count * sizeof(T));
        for (int64_t at = 0; at < count; ++at) {
            if (at < int64_t(row.size())) {
                bytes.Set(at, kIsFloat<T> ? T(row[at].value) : Convert<T>(row[at].value, RoundMode::CAST_RINT));
                bytes.Taint(at, sizeof(T), row[at].shadow);
            } else {
                bytes.Taint(at, sizeof(T), Garbage("leaves the padding of its rows undefined"));
            }
        }
        PutBytes(tensor.at, first, bytes);
    }
    Bytes GetBytes(Local start, int64_t first, int64_t count)
    {
        return Read(Noted(start, first, count), count * start.itemSize);
    }
    void PutBytes(Local start, int64_t first, const Bytes& bytes)
    {
        written_.insert(start.address);
        Write(Noted(start, first, bytes.Size() / start.itemSize), bytes);
    }

    template <typename T>
    Row GetRow(const AscendC::LocalTensor<T>& tensor, int64_t row = 0)
    {
        return Get(tensor, row * pitch, columns);
    }
    template <typename T, typename Function>
    void PutRow(const AscendC::LocalTensor<T>& tensor, int64_t row, Function element)
    {
        Put(tensor, row * pitch, Mapped(columns, element), pitch);
    }
    // One number for each row, which is `width` times in its tensor.
    template <typename T>
    Number GetOne(const AscendC::LocalTensor<T>& tensor, int64_t row, int64_t width = 1)
    {
        return Get(tensor, row * width, 1)[0];
    }
    template <typename T>
    void PutOne(const AscendC::LocalTensor<T>& tensor, int64_t row, Number value, int64_t width = 1)
    {
        Put(tensor, row * width, Row(width, value));
    }

    void RequireWholeBlocks(const char* parameter) const
    {
        Require(pitch * itemSize_ % kBlock == 0 && pitch >= columns, parameter, pitch, "a row, padded to 32 bytes");
    }
    // For two operands that may not even start at one address.
    template <typename T, typename U>
    void RequireApart(const AscendC::LocalTensor<T>& dst, const AscendC::LocalTensor<U>& src) const
    {
        if (rows) CheckApart(*this, {dst.at, sizeof(T), "destination"}, {src.at, sizeof(U), "source"});
    }

    int64_t rows, columns, pitch;  // with no rows if there is nothing to compute

private:
    Call(const Instruction& instruction, Shape shape, int64_t itemSize, const Scratch& scratch, ScratchSize need)
        : Instruction(instruction),
          rows(shape.rows),
          columns(shape.columns),
          pitch(shape.pitch),
          itemSize_(itemSize),
          scratch_(scratch),
          need_(need)
    {
        if (Split(Lanes::First(rows * pitch), itemSize).empty() || IsTimingOnly()) rows = 0;
    }
    Local Noted(Local start, int64_t first, int64_t count)
    {
        const auto isIt = [&](const Extent& known) { return known.at.address == start.address; };
        auto found = std::find_if(operands_.begin(), operands_.end(), isIt);
        if (found == operands_.end()) {
            Aligned(start);
            found = operands_.insert(found, {start, 0, "operand"});
        }
        found->size = std::max(found->size, (first + count) * start.itemSize);
        return start + first * start.itemSize;
    }

    int64_t itemSize_;
    Scratch scratch_;
    ScratchSize need_;
    std::vector<Extent> operands_;
    std::set<int64_t> written_;  // the addresses of the operands that are written
};

template <typename T>
constexpr int64_t kPerBlock = kBlock / sizeof(T);
}  // namespace sim::rows

// A function's two forms. The scratch tensor, if there is one, stands between the two lists of parameters.
#define SIM_ROW_FORMS(Template, Result, Name, Before, After, ...)                               \
    template <SIM_LIST Template>                                                                \
    Result Name(SIM_LIST Before, SIM_LIST After, SIM_SITE)                                      \
    {                                                                                           \
        const sim::Scratch scratch;                                                             \
        return __VA_ARGS__;                                                                     \
    }                                                                                           \
    template <SIM_LIST Template>                                                                \
    Result Name(SIM_LIST Before, const LocalTensor<uint8_t>& scratch, SIM_LIST After, SIM_SITE) \
    {                                                                                           \
        return __VA_ARGS__;                                                                     \
    }
#define SIM_TENSOR(T) const AscendC::LocalTensor<T>&
