// Matrices on their way through the cube unit's instructions.
#pragma once

#include "../instructions.h"
#include "opwright/cube/elements.h"
#include "opwright/cube/fixpipe.h"
#include "opwright/cube/matmul_unit.h"

namespace sim {
constexpr int64_t kSumsRow = kFractalRows * sizeof(float);  // the bytes of one row of a fractal in L0C

Bytes Read(const Instruction& now, const Address& from, int64_t size);
void Write(const Instruction& now, const Address& to, const Bytes& bytes);
// A local operand must lie in one of `spaces`, at a multiple of `multiple` bytes.
void RequireIn(const Instruction& now, const char* operand, const Address& at, std::initializer_list<Space> spaces,
               int64_t multiple);

// Rows of elements, each of which starts at a whole byte.
struct Matrix {
    Matrix() = default;
    Matrix(ElementType type, int64_t rows, int64_t columns);

    // Strips are `width` bytes of each row. In memory, the rows of one are adjacent.
    Bytes Strip(int64_t firstRow, int64_t count, int64_t firstByte, int64_t width) const;
    void SetStrip(int64_t firstRow, int64_t firstByte, int64_t width, const Bytes& strip);
    void TaintFrom(int64_t firstRow, int64_t firstByte, uint16_t cause);  // all below that row, or right of that byte
    Matrix Part(int64_t firstRow, int64_t count, int64_t firstColumn, int64_t width) const;
    Matrix Transposed() const;

    ElementType type{};
    int64_t rows = 0, columns = 0, pitch = 0;  // the last in bytes
    Bytes bytes;
};
Matrix ReadRows(const Instruction& now, const Address& from, int64_t rows, int64_t columns, int64_t pitch);
void WriteRows(const Instruction& now, const Address& to, const Matrix& matrix, int64_t pitch);
// The layout NZ: strips of `width` bytes, which lie `stride` bytes apart.
Matrix ReadStrips(const Instruction& now, const Address& from, int64_t rows, int64_t columns, int64_t width,
                  int64_t stride);
void WriteStrips(const Instruction& now, const Address& to, const Matrix& matrix, int64_t width, int64_t stride);
// Whole fractals. In memory, neighbours in the matrix lie `down` or `across` fractals apart.
Matrix ReadFractals(const Instruction& now, const Address& from, int64_t rows, int64_t columns, int64_t down,
                    int64_t across);
void WriteFractals(const Instruction& now, const Address& to, const Matrix& matrix, int64_t down, int64_t across);

// The rows of a product's left factor, or the columns of its right one.
struct Factor {
    Factor() = default;
    Factor(const Matrix& matrix, int64_t terms);  // the first `terms` of each row

    ElementType type{};
    int64_t lines = 0, terms = 0;
    std::vector<float> values;
    std::vector<uint16_t> causes;  // the shadow of each line
};
struct Share {
    int64_t firstRow, firstColumn, firstTerm, terms;
};
ElementType SumsOf(ElementType factors);
void RoundToHf32(Factor& factor, bool tiesToZero);
// Each scale is a power of two, for 32 terms of a line. An element of `pairs` has those of two neighbouring groups.
constexpr int64_t kScaledTerms = 32;
void Scale(Factor& factor, const Matrix& pairs);
Matrix ReadScales(const Instruction& now, Address from, int64_t lines, int64_t pairs, int64_t wholePairs);  // in blocks
Address ScalesBeside(const Address& factor, Site site);
void AddProduct(Matrix& sums, const Factor& left, const Factor& right, const Share& part);
void FillRows(Matrix& sums, const Matrix& bias);  // with its one row, widened
void LogProduct(const Instruction& now, ElementType factors, int64_t m, int64_t n, int64_t k, bool usesHf32);

// What Fixpipe makes of sums. There is no scale, or one, or one for each column.
Matrix Converted(const Matrix& sums, ElementType type, const Bytes& scales, bool rectifies);

// These call the kernel's callbacks, to read a factor as it is stored and to write one block of a result.
// `room` is their buffer, which is made on first use.
Matrix CopiedByCallback(const MatmulUnit& unit, bool isRight, bool isByLine, Local& room, Site site);
void DrainByCallback(const MatmulUnit& unit, const Matrix& sums, const Address& to, DataCopyOutParams params,
                     Local& room, Site site);

// Lets an instruction wait for the unit flags of some fractals of L0C, and change them.
void PassUnitFlags(const Instruction& now, int unitFlag, int64_t address, int64_t size);
}  // namespace sim
