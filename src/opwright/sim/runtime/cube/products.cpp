// The arithmetic of the cube unit: sums of products, and their conversion.
#include "matrices.h"
#include "opwright/control.h"

// The same operations in the same order, on wider registers where there are any.
#if defined(__x86_64__) && !defined(__clang__)
#define SIM_WIDEST __attribute__((target_clones("avx2", "default")))
#else
#define SIM_WIDEST
#endif

namespace sim {
namespace {
using Floats = float __attribute__((vector_size(32), aligned(4)));
constexpr int64_t kRowsAtOnce = 4, kColumnsAtOnce = 16;
constexpr int64_t kExactTerms = 512;  // products of bytes, whose sum a float holds

// The value of each pattern of up to 16 bits.
const std::vector<float>& ValuesOf(ElementType type)
{
    static std::map<std::string, std::vector<float>> tables;
    std::vector<float>& table = tables[type.name];
    for (int bits = table.size(); bits < 1 << type.bits; ++bits) {
        switch (type.kind) {
            case ElementType::kFloat16: table.push_back(BitCast<half>(uint16_t(bits))); break;
            case ElementType::kBfloat16: table.push_back(BitCast<bfloat16_t>(uint16_t(bits))); break;
            case ElementType::kSmall: table.push_back(Decoded(type.format, bits)); break;
            default: table.push_back(type.kind == ElementType::kInteger ? int8_t(bits) : bits);
        }
    }
    return table;
}

// `right` has the values of 16 columns for each term. The terms of one fractal are summed before they join the rest.
SIM_WIDEST void AddTile(float (&sums)[kRowsAtOnce][kColumnsAtOnce], const float* const* left, const float* right,
                        int64_t terms, int64_t group)
{
    for (int64_t first = 0; first < terms; first += group) {
        Floats parts[kRowsAtOnce][2] = {};
        for (int64_t term = first; term < std::min(first + group, terms); ++term) {
            const Floats* columns = reinterpret_cast<const Floats*>(right + term * kColumnsAtOnce);
#pragma GCC unroll 4
            for (int row = 0; row < kRowsAtOnce; ++row) {
                parts[row][0] += left[row][term] * columns[0];
                parts[row][1] += left[row][term] * columns[1];
            }
        }
#pragma GCC unroll 4
        for (int row = 0; row < kRowsAtOnce; ++row) {
            Floats* totals = reinterpret_cast<Floats*>(sums[row]);
            totals[0] += parts[row][0];
            totals[1] += parts[row][1];
        }
    }
}

int32_t SaturatedInteger(int64_t value, int bits)
{
    return std::clamp<int64_t>(value, -(int64_t(1) << (bits - 1)), (int64_t(1) << (bits - 1)) - 1);
}

float SaturatedFloat(float value)
{
    if (std::isnan(value)) return 0;
    return std::clamp(value, std::numeric_limits<float>::lowest(), std::numeric_limits<float>::max());
}

void AddColumns(Matrix& sums, int64_t column, const Factor& left, const float* right, const Share& part)
{
    const bool isInteger = left.type.IsInteger(), saturates = Saturates(false, true);
    const int64_t columns = std::min(kColumnsAtOnce, sums.columns - column);
    for (int64_t first = 0; first < sums.rows; first += kRowsAtOnce) {
        const int64_t rows = std::min(kRowsAtOnce, sums.rows - first);
        const auto place = [&](int64_t row) {
            return &sums.bytes.data[(first + row) * sums.pitch + column * sizeof(float)];
        };
        float tile[kRowsAtOnce][kColumnsAtOnce] = {};
        const float* lines[kRowsAtOnce];
        for (int64_t row = 0; row < kRowsAtOnce; ++row)
            lines[row] = &left.values[(part.firstRow + first + std::min(row, rows - 1)) * left.terms + part.firstTerm];
        for (int64_t row = 0; row < rows && !isInteger; ++row)
            std::memcpy(tile[row], place(row), columns * sizeof(float));
        AddTile(tile, lines, right, part.terms, isInteger ? kExactTerms : left.type.PerBlock());
        for (int64_t row = 0; row < rows; ++row) {
            if (isInteger) {
                int32_t* integers = reinterpret_cast<int32_t*>(place(row));
                for (int64_t each = 0; each < columns; ++each)
                    integers[each] = SaturatedInteger(integers[each] + int64_t(tile[row][each]), 32);
            } else {
                if (saturates) std::transform(tile[row], tile[row] + columns, tile[row], SaturatedFloat);
                std::memcpy(place(row), tile[row], columns * sizeof(float));
            }
        }
    }
}

// The chip keeps 10 bits of a scale's fraction. An integer result also has an offset, and may be unsigned.
void Quantise(Bytes& into, int64_t index, ElementType type, float value, uint64_t scale)
{
    switch (type.kind) {
        case ElementType::kFloat32: return into.Set(index, value);
        case ElementType::kFloat16:
            return into.Set(index, Saturates(false, true) ? Saturated(half(value)) : half(value));
        case ElementType::kBfloat16: return into.Set(index, bfloat16_t(value));
        case ElementType::kSmall: {
            const RoundMode mode = type.format == Small::kHiFloat8 ? RoundMode::CAST_ROUND : RoundMode::CAST_RINT;
            return into.Set(index, Encoded(type.format, value, mode, Saturates(false, true)));
        }
        default: {
            const int64_t offset = int64_t(scale << 18) >> 55, isSigned = scale >> 46 & 1;
            const int64_t whole = value == value ? std::nearbyint(std::clamp(value, -256.0f, 255.0f)) : 0;
            into.Set(index, uint8_t(std::clamp<int64_t>(whole + offset, isSigned ? -128 : 0, isSigned ? 127 : 255)));
        }
    }
}
}  // namespace

ElementType SumsOf(ElementType factors) { return factors.IsInteger() ? ElementOf<int32_t>() : ElementOf<float>(); }

Factor::Factor(const Matrix& matrix, int64_t terms)
    : type(matrix.type), lines(matrix.rows), terms(terms), values(lines * terms), causes(lines)
{
    const float* table = type.bits < 32 ? ValuesOf(type).data() : nullptr;
    for (int64_t line = 0; line < lines && terms; ++line) {
        const uint8_t* bytes = &matrix.bytes.data[line * matrix.pitch];
        float* own = &values[line * terms];
        if (type.bits == 32) {
            std::memcpy(own, bytes, terms * sizeof(float));
        } else if (type.bits == 16) {
            for (int64_t term = 0; term < terms; ++term)
                own[term] = table[reinterpret_cast<const uint16_t*>(bytes)[term]];
        } else if (type.bits == 8) {
            for (int64_t term = 0; term < terms; ++term) own[term] = table[bytes[term]];
        } else if (type.bits == 4) {
            for (int64_t term = 0; term < terms; ++term) own[term] = table[bytes[term / 2] >> term % 2 * 4 & 15];
        }
        for (int64_t byte = 0; matrix.bytes.tainted && byte < type.BytesOf(terms) && !causes[line]; ++byte)
            causes[line] = matrix.bytes.ShadowOf(line * matrix.pitch + byte, 1);
    }
}

// HF32 has 11 bits of fraction on the 910s, and 10 on the 950.
void RoundToHf32(Factor& factor, bool tiesToZero)
{
    const uint32_t step = IsArchitecture2201() ? 1 << 12 : 1 << 13;
    for (float& value : factor.values) {
        const uint32_t bits = BitCast<uint32_t>(value), isOdd = !tiesToZero && (bits & step);
        if (std::isfinite(value)) value = BitCast<float>((bits + step / 2 - 1 + isOdd) & -step);
    }
}

void Scale(Factor& factor, const Matrix& pairs)
{
    for (int64_t line = 0; line < factor.lines; ++line) {
        for (int64_t first = 0; first < factor.terms; first += kScaledTerms) {
            const int64_t place = line * pairs.pitch + first / kScaledTerms;
            const float scale = Decoded(Small::kE8M0, pairs.bytes.data[place]);
            for (int64_t term = first; term < std::min(first + kScaledTerms, factor.terms); ++term)
                factor.values[line * factor.terms + term] *= scale;
            if (!factor.causes[line]) factor.causes[line] = pairs.bytes.ShadowOf(place, 1);
        }
    }
}

void AddProduct(Matrix& sums, const Factor& left, const Factor& right, const Share& part)
{
    const int64_t most = left.type.IsInteger() ? kExactTerms : 2048;
    std::vector<float> packed(std::min(part.terms, most) * kColumnsAtOnce);
    for (int64_t first = 0; first < part.terms; first += most) {
        const Share some{part.firstRow, part.firstColumn, part.firstTerm + first, std::min(most, part.terms - first)};
        for (int64_t column = 0; column < sums.columns; column += kColumnsAtOnce) {
            for (int64_t each = 0; each < std::min(kColumnsAtOnce, sums.columns - column); ++each) {
                const float* line = &right.values[(some.firstColumn + column + each) * right.terms + some.firstTerm];
                for (int64_t term = 0; term < some.terms; ++term) packed[term * kColumnsAtOnce + each] = line[term];
            }
            AddColumns(sums, column, left, packed.data(), some);
        }
    }
    const uint16_t *ofRows = &left.causes[part.firstRow], *ofColumns = &right.causes[part.firstColumn];
    const bool anyColumn = std::any_of(ofColumns, ofColumns + sums.columns, [](uint16_t cause) { return cause; });
    for (int64_t row = 0; row < sums.rows; ++row) {
        for (int64_t column = 0; column < sums.columns && (anyColumn || ofRows[row]); ++column)
            sums.bytes.Taint(row * sums.columns + column, sizeof(float), ofRows[row] ? ofRows[row] : ofColumns[column]);
    }
}

void FillRows(Matrix& sums, const Matrix& bias)
{
    Bytes row = bias.bytes;
    if (bias.type.bits == 16) {
        row = Bytes(bias.columns * sizeof(float));
        for (int64_t column = 0; column < bias.columns; ++column)
            row.Set(column, ValuesOf(bias.type)[bias.bytes.Get<uint16_t>(column)]);
        row.Inherit(bias.bytes, 2, sizeof(float));
    }
    for (int64_t each = 0; each < sums.rows; ++each) sums.SetStrip(each, 0, row.Size(), row);
}

void LogProduct(const Instruction& now, ElementType factors, int64_t m, int64_t n, int64_t k, bool usesHf32)
{
    Logged& entry = EntryOf(now);
    entry.repeats = UnitsFor(m, kFractalRows) * UnitsFor(n, kFractalRows) * UnitsFor(k, factors.PerBlock());
    entry.width = usesHf32 ? 16 : factors.bits;
    if (machine.core->IsCube()) machine.work["Mmad"] += entry.repeats;
}

Matrix Converted(const Matrix& sums, ElementType type, const Bytes& scales, bool rectifies)
{
    const bool isInteger = sums.type.IsInteger();
    if (type.bits == 32 && !scales.Size() && !rectifies) return sums;
    Matrix result(type, sums.rows, sums.columns);
    for (int64_t index = 0; index < sums.rows * sums.columns; ++index) {
        const int64_t column = scales.Size() > int64_t(sizeof(uint64_t)) ? index % sums.columns : 0;
        const uint64_t scale = scales.Size() ? scales.Get<uint64_t>(column) : BitCast<uint32_t>(1.0f);
        int32_t whole = sums.bytes.Get<int32_t>(index);
        if (isInteger && IsArchitecture2201() && scale >> 36 & 1)
            whole = SaturatedInteger(whole >> ((scale >> 32 & 15) + 1), 16);
        const float value = isInteger ? whole : sums.bytes.Get<float>(index);
        if (isInteger && type.bits == 32)
            result.bytes.Set(index, std::max(whole, 0));
        else
            Quantise(result.bytes, index, type,
                     rectifies && value < 0 ? 0 : value * BitCast<float>(uint32_t(scale) & 0xFFFFE000), scale);
        if (scales.tainted) result.bytes.Taint(index, type.bits / 8, scales.ShadowOf(column, sizeof(uint64_t)));
    }
    result.bytes.Inherit(sums.bytes, sizeof(float), type.bits / 8);
    return result;
}
}  // namespace sim
