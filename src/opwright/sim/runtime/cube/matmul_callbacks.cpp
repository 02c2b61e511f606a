// A Matmul's calls of the kernel's own functions for copying in and out. They run on the cube core.
#include "matrices.h"

namespace sim {
namespace {
// The tiles of a factor, in elements. Its lines are the rows of the left one, and the columns of the right one.
struct Tiles {
    int64_t baseLines, lines, terms, slots;
};

Tiles TilesOf(const MatmulUnit& unit, bool isRight)
{
    const auto& t = unit.tiling;
    const int64_t base = isRight ? t.baseN : t.baseM, depth = isRight ? t.depthB1 : t.depthA1;
    const int64_t along = unit.loadsSteps ? std::max(isRight ? t.stepN : t.stepM, 1) : 1;
    const int64_t deep = unit.loadsSteps ? std::max(isRight ? t.stepKb : t.stepKa, 1) : 1;
    return {base, along * base, deep * t.baseK, std::max<int64_t>(depth / (along * deep), 1)};
}

// A tile that lies in L1 in the layout NZ. Its rows are padded to whole fractals, or to whole squares if it is to be
// transposed.
Matrix ReadTile(Local at, ElementType type, int64_t rows, int64_t columns, bool isByLine, Site site)
{
    const Address tile(at, type);
    const int64_t height = RoundUp(rows, isByLine ? kFractalRows : std::max(kFractalRows, type.PerBlock()));
    Await(Pipe::MTE1, Signal(Pipe::MTE2));
    const Matrix matrix =
        ReadStrips(Instruction("Matmul", Pipe::MTE1, site), tile, rows, columns, kBlock, height * kBlock);
    Await(Pipe::MTE2, Signal(Pipe::MTE1));
    return matrix;
}
}  // namespace

Matrix CopiedByCallback(const MatmulUnit& unit, bool isRight, bool isByLine, Local& room, Site site)
{
    const MatmulOperand& operand = isRight ? unit.b : unit.a;
    const ElementType type = operand.at.type;
    if (type.bits < 8 || operand.isSparse)
        Fail("unsupported", site, "a Matmul's callback for a sparse or a 4-bit factor is not modelled");
    const Tiles tiles = TilesOf(unit, isRight);
    const int64_t lines = isRight ? unit.columns : unit.rows, slotSize = type.BytesOf(tiles.lines * tiles.terms);
    if (BytesFrom(room) < tiles.slots * slotSize) room = NewBuffer(tiles.slots * slotSize, site, nullptr, Space::L1);

    Matrix whole = isByLine ? Matrix(type, lines, unit.terms) : Matrix(type, unit.terms, lines);
    int64_t turn = 0;
    for (int64_t line = 0; line < lines; line += tiles.lines) {
        for (int64_t term = 0; term < unit.terms; term += tiles.terms) {
            const int64_t someLines = std::min(tiles.lines, lines - line);
            const int64_t terms = std::min(tiles.terms, unit.terms - term);
            const int along = line / tiles.baseLines, deep = term / unit.tiling.baseK;
            const AscendC::LocalTensor<int8_t> slot(room + turn++ % tiles.slots * slotSize, slotSize);
            if (isRight)
                operand.copy(slot, operand.at.global, deep, along, terms, someLines, unit.userTiling, unit.userData);
            else
                operand.copy(slot, operand.at.global, along, deep, someLines, terms, unit.userTiling, unit.userData);
            const Matrix tile = isByLine ? ReadTile(slot.at, type, someLines, terms, true, site)
                                         : ReadTile(slot.at, type, terms, someLines, false, site);
            whole.SetStrip(isByLine ? line : term, type.BytesOf(isByLine ? term : line), tile.pitch, tile.bytes);
        }
    }
    return whole;
}

void DrainByCallback(const MatmulUnit& unit, const Matrix& sums, const Address& to, DataCopyOutParams params,
                     Local& room, Site site)
{
    if (unit.quantisation == MatmulUnit::kScales || unit.c.format != CubeFormat::ND)
        Fail("unsupported", site,
             "a Matmul's callback for its result is modelled only in ND, and with at most one scale");
    const int64_t size = int64_t(unit.tiling.baseM) * unit.tiling.baseN * sizeof(float);
    if (BytesFrom(room) < size) room = NewBuffer(size, site, nullptr, Space::L0C);
    const Address block(room, sums.type);
    Await(Pipe::M, Signal(Pipe::FIX));
    WriteStrips(Instruction("Matmul", Pipe::M, site), block,
                sums.Part(0, sums.rows, 0, RoundUp(sums.columns, kFractalRows)), kSumsRow,
                RoundUp(sums.rows, kFractalRows) * kSumsRow);
    Await(Pipe::FIX, Signal(Pipe::M));
    params.cBurstNum = UnitsFor(sums.columns, kFractalRows);
    params.burstLen = sums.rows * kSumsRow / kBlock;
    params.oriNSize = sums.columns;
    params.quantScalar = unit.quantScale;
    unit.c.copyOut(to.global, {room, size}, &params, unit.userTiling, unit.userData);
}
}  // namespace sim
