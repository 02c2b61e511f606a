// Reads, writes and transposes matrices in each layout.
#include "matrices.h"

namespace sim {
namespace {
// Unlike CopyRange, it keeps `tainted` up to date, and so can skip shadows that are all clear.
void CopyBytes(Bytes& to, int64_t at, const Bytes& from, int64_t first, int64_t size)
{
    std::memcpy(&to.data[at], &from.data[first], size);
    if (from.tainted || to.tainted) std::memcpy(&to.shadow[at], &from.shadow[first], size * sizeof(uint16_t));
    to.tainted |= from.tainted;
}

// In tiles, so that both sides stay in the cache.
template <typename Item>
void Transpose(void* to, int64_t toPitch, const void* from, int64_t fromPitch, int64_t rows, int64_t columns)
{
    for (int64_t first = 0; first < rows; first += kFractalRows) {
        for (int64_t column = 0; column < columns; ++column) {
            for (int64_t row = first; row < std::min(first + kFractalRows, rows); ++row)
                static_cast<Item*>(to)[column * toPitch + row] =
                    static_cast<const Item*>(from)[row * fromPitch + column];
        }
    }
}

template <typename Item, typename Shadow>
void TransposeAs(Matrix& to, const Matrix& from)
{
    Transpose<Item>(to.bytes.data.data(), to.columns, from.bytes.data.data(), from.columns, from.rows, from.columns);
    if (from.bytes.tainted)
        Transpose<Shadow>(to.bytes.shadow.data(), to.columns, from.bytes.shadow.data(), from.columns, from.rows,
                          from.columns);
}

void TransposeHalfBytes(Matrix& to, const Matrix& from)
{
    for (int64_t row = 0; row < from.rows; ++row) {
        for (int64_t column = 0; column < from.columns; ++column) {
            const int64_t source = row * from.pitch + column / 2, target = column * to.pitch + row / 2;
            to.bytes.data[target] |= (from.bytes.data[source] >> column % 2 * 4 & 15) << row % 2 * 4;
            to.bytes.Taint(target, 1, from.bytes.shadow[source]);
        }
    }
}
}  // namespace

Bytes Read(const Instruction& now, const Address& from, int64_t size)
{
    return from.isLocal ? now.Read(from.local, size) : now.Read(from.global, size);
}

void Write(const Instruction& now, const Address& to, const Bytes& bytes)
{
    if (to.isLocal)
        now.Write(to.local, bytes);
    else
        now.Write(to.global, bytes, Settings().combine);
}

void RequireIn(const Instruction& now, const char* operand, const Address& at, std::initializer_list<Space> spaces,
               int64_t multiple)
{
    if (!at.isLocal) return;
    if (at.local.buffer < 0) Fail("queue-misuse", now.site, "%s is given a tensor that has no buffer", now.name);
    if (std::find(spaces.begin(), spaces.end(), SpaceOf(at.local)) == spaces.end()) {
        std::string wanted;
        for (const Space space : spaces)
            wanted += (wanted.empty() ? "" : " or ") + std::string(kSpaceNames[int(space)]);
        Fail("bad-address", now.site, "%s has its %s in %s, which must be in %s", now.name, operand,
             kSpaceNames[int(SpaceOf(at.local))], wanted.c_str());
    }
    now.Aligned(at.local, multiple);
}

Matrix::Matrix(ElementType type, int64_t rows, int64_t columns)
    : type(type), rows(rows), columns(columns), pitch(type.BytesOf(columns)), bytes(rows * pitch)
{
}

// What lies beyond the matrix is 0.
Bytes Matrix::Strip(int64_t firstRow, int64_t count, int64_t firstByte, int64_t width) const
{
    Bytes strip(count * width);
    for (int64_t row = 0; row < std::min(count, rows - firstRow); ++row)
        CopyBytes(strip, row * width, bytes, (firstRow + row) * pitch + firstByte, std::min(width, pitch - firstByte));
    return strip;
}

void Matrix::SetStrip(int64_t firstRow, int64_t firstByte, int64_t width, const Bytes& strip)
{
    for (int64_t row = 0; row < std::min(strip.Size() / width, rows - firstRow); ++row)
        CopyBytes(bytes, (firstRow + row) * pitch + firstByte, strip, row * width, std::min(width, pitch - firstByte));
}

void Matrix::TaintFrom(int64_t firstRow, int64_t firstByte, uint16_t cause)
{
    for (int64_t row = 0; row < rows; ++row) {
        for (int64_t byte = row < firstRow ? firstByte : 0; byte < pitch; ++byte)
            bytes.Taint(row * pitch + byte, 1, cause);
    }
}

Matrix Matrix::Part(int64_t firstRow, int64_t count, int64_t firstColumn, int64_t width) const
{
    Matrix part(type, count, width);
    part.bytes = Strip(firstRow, count, type.BytesOf(firstColumn), part.pitch);
    return part;
}

Matrix Matrix::Transposed() const
{
    Matrix to(type, columns, rows);
    to.bytes.tainted = bytes.tainted;
    switch (type.bits) {
        case 4: TransposeHalfBytes(to, *this); break;
        case 8: TransposeAs<uint8_t, uint16_t>(to, *this); break;
        case 16: TransposeAs<uint16_t, uint32_t>(to, *this); break;
        default: TransposeAs<uint32_t, uint64_t>(to, *this);
    }
    return to;
}

Matrix ReadRows(const Instruction& now, const Address& from, int64_t rows, int64_t columns, int64_t pitch)
{
    Matrix matrix(from.type, rows, columns);
    if (pitch == matrix.pitch) {
        matrix.bytes = Read(now, from, rows * pitch);
        return matrix;
    }
    for (int64_t row = 0; row < rows && columns; ++row)
        matrix.SetStrip(row, 0, matrix.pitch, Read(now, from + row * pitch, matrix.pitch));
    return matrix;
}

void WriteRows(const Instruction& now, const Address& to, const Matrix& matrix, int64_t pitch)
{
    if (pitch == matrix.pitch) return Write(now, to, matrix.bytes);
    for (int64_t row = 0; row < matrix.rows; ++row) Write(now, to + row * pitch, matrix.Strip(row, 1, 0, matrix.pitch));
}

Matrix ReadStrips(const Instruction& now, const Address& from, int64_t rows, int64_t columns, int64_t width,
                  int64_t stride)
{
    Matrix matrix(from.type, rows, columns);
    for (int64_t strip = 0; strip * width < matrix.pitch; ++strip)
        matrix.SetStrip(0, strip * width, width, Read(now, from + strip * stride, rows * width));
    return matrix;
}

void WriteStrips(const Instruction& now, const Address& to, const Matrix& matrix, int64_t width, int64_t stride)
{
    for (int64_t strip = 0; strip * width < matrix.pitch; ++strip)
        Write(now, to + strip * stride, matrix.Strip(0, matrix.rows, strip * width, width));
}

Matrix ReadScales(const Instruction& now, Address from, int64_t lines, int64_t pairs, int64_t wholePairs)
{
    from.type = ElementOf<uint16_t>();
    Matrix scales(from.type, lines, pairs);
    for (int64_t line = 0; line < lines; line += kFractalRows)
        scales.SetStrip(line, 0, scales.pitch,
                        ReadRows(now, from + 2 * line * wholePairs, pairs, kFractalRows, kBlock).Transposed().bytes);
    return scales;
}

Address ScalesBeside(const Address& factor, Site site)
{
    const Space space = SpaceOf(factor.local) == Space::L0A ? Space::L0AScales : Space::L0BScales;
    Address scales = factor;
    scales.local = BufferAt(0, (*machine.core)[space].size, site, space) + factor.local.address / kBytesForAScale;
    return scales;
}

Matrix ReadFractals(const Instruction& now, const Address& from, int64_t rows, int64_t columns, int64_t down,
                    int64_t across)
{
    rows = RoundUp(rows, kFractalRows);
    columns = RoundUp(columns, from.type.PerBlock());
    if (down == 1) return ReadStrips(now, from, rows, columns, kBlock, across * kFractal);
    Matrix matrix(from.type, rows, columns);
    for (int64_t row = 0; row < rows / kFractalRows; ++row) {
        for (int64_t strip = 0; strip * kBlock < matrix.pitch; ++strip)
            matrix.SetStrip(row * kFractalRows, strip * kBlock, kBlock,
                            Read(now, from + (row * down + strip * across) * kFractal, kFractal));
    }
    return matrix;
}

void WriteFractals(const Instruction& now, const Address& to, const Matrix& matrix, int64_t down, int64_t across)
{
    for (int64_t row = 0; row * kFractalRows < matrix.rows; ++row) {
        for (int64_t strip = 0; strip * kBlock < matrix.pitch; ++strip)
            Write(now, to + (row * down + strip * across) * kFractal,
                  matrix.Strip(row * kFractalRows, kFractalRows, strip * kBlock, kBlock));
    }
}
}  // namespace sim
