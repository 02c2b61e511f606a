// The high-level Matmul.
#include <optional>

#include "matrices.h"
#include "opwright/cores.h"
#include "opwright/cube/matmul_unit.h"

namespace sim {
namespace {
constexpr const char* kMatmul = "Matmul";
constexpr int kDualMasterFlag = 10;

// A matrix as it is stored: this core's share of it, and the whole.
struct Extent {
    int64_t rows, columns, wholeRows, wholeColumns;
};

Matrix Stored(const Instruction& load, const Address& at, CubeFormat format, Extent extent)
{
    if (at.isLocal) {
        extent.wholeRows = extent.rows;
        extent.wholeColumns = extent.columns;
    }
    if (format == CubeFormat::NZ) {
        const int64_t height = RoundUp(extent.wholeRows, kFractalRows);
        return ReadStrips(load, at, extent.rows, extent.columns, kBlock, height * kBlock);
    }
    const int64_t pitch = at.type.BytesOf(extent.wholeColumns);
    return ReadRows(load, at, extent.rows, extent.columns, at.isLocal ? RoundUp(pitch, kBlock) : pitch);
}

Matrix StoredScales(const Instruction& load, const MatmulOperand& operand, bool isByLine, Extent extent)
{
    Address pairs = operand.scales;
    pairs.type = ElementOf<uint16_t>();
    if (pairs.isLocal) {
        extent.wholeRows = extent.rows;
        extent.wholeColumns = extent.columns;
    }
    const int64_t count = UnitsFor(extent.columns, 2 * kScaledTerms);
    const int64_t all = UnitsFor(extent.wholeColumns, 2 * kScaledTerms);
    if (operand.scaleFormat == CubeFormat::NZ) return ReadScales(load, pairs, extent.rows, count, all);
    return isByLine ? ReadRows(load, pairs, extent.rows, count, 2 * all)
                    : ReadRows(load, pairs, count, extent.rows, 2 * extent.wholeRows).Transposed();
}

// Two of every four terms are stored. Two bits give the place of the first, and of the second less one.
Factor Expanded(const Instruction& load, const Factor& half, const Address& index, int64_t wholeLines)
{
    constexpr int64_t kIndexWidth = 8;
    const Matrix places = ReadStrips(load, index, half.lines, UnitsFor(half.terms, 4), kIndexWidth,
                                     RoundUp(wholeLines, kFractalRows) * kIndexWidth);
    Factor full = half;
    full.terms *= 2;
    full.values.assign(full.lines * full.terms, 0);
    for (int64_t line = 0; line < half.lines; ++line) {
        for (int64_t term = 0; term < half.terms; ++term) {
            const int place = (places.bytes.data[line * places.pitch + term / 4] >> term % 4 * 2 & 3) + term % 2;
            full.values[line * full.terms + term / 2 * 4 + std::min(place, 3)] += half.values[line * half.terms + term];
        }
    }
    return full;
}

// `extent` has a row for each line of the factor. `room` is the buffer in L1 for the factor's callback.
Factor Loaded(const Instruction& load, const MatmulUnit& unit, bool isRight, Extent extent, Local& room)
{
    const MatmulOperand& operand = isRight ? unit.b : unit.a;
    const Extent whole = extent;
    if (operand.isSparse) {
        extent.columns = UnitsFor(extent.columns, 2);
        extent.wholeColumns = UnitsFor(extent.wholeColumns, 2);
    }
    const bool isByLine = (operand.isTransposed == isRight) != (operand.format == CubeFormat::COLUMN_MAJOR);
    const Extent stored =
        isByLine ? extent : Extent{extent.columns, extent.rows, extent.wholeColumns, extent.wholeRows};
    Matrix matrix = operand.copy && !operand.at.isLocal ? CopiedByCallback(unit, isRight, isByLine, room, load.site)
                                                        : Stored(load, operand.at, operand.format, stored);
    if (!isByLine) matrix = matrix.Transposed();
    Factor factor(matrix, extent.columns);
    if (operand.hasScales) Scale(factor, StoredScales(load, operand, operand.areScalesTransposed == isRight, whole));
    return operand.isSparse ? Expanded(load, factor, operand.index, whole.wholeRows) : factor;
}

// A vector core moves its own tensors, in step with all of its pipes.
template <typename Move>
void MoveOwn(Pipe pipe, Site site, Move move)
{
    Await(Pipe::S, machine.core->issued);
    move(Instruction(kMatmul, pipe, site));
    Await(Pipe::S, machine.core->issued);
}

// The lengths B, S, N, G and D of a batch's layout, as the tiling has them for each operand.
struct BatchLengths {
    int64_t batch, length, heads, width;  // `heads` is N times G
};

BatchLengths LengthsOf(const MatmulUnit& unit, MatmulUnit::Which which)
{
    const int32_t* info = &unit.tiling.ALayoutInfoB + 5 * which;
    return {info[0], info[1], info[2] * info[3], info[4]};
}

LayoutMode LayoutOf(const MatmulUnit& unit, MatmulUnit::Which which)
{
    const LayoutMode layouts[] = {unit.a.layout, unit.b.layout, unit.c.layout};
    return layouts[which];
}

// The elements from one row of a batch's matrix to the next, which is `plain` unless the matrices are interleaved.
int64_t BatchPitch(const MatmulUnit& unit, MatmulUnit::Which which, int64_t plain)
{
    const BatchLengths lengths = LengthsOf(unit, which);
    switch (LayoutOf(unit, which)) {
        case LayoutMode::BSNGD: return lengths.heads * lengths.width;
        case LayoutMode::SBNGD: return lengths.batch * lengths.heads * lengths.width;
        default: return plain;
    }
}
}  // namespace

struct MatmulUnit::State {
    struct Block {
        int64_t firstRow, firstColumn, rows, columns, firstTerm, terms;
    };

    // Runs `work` on the block's cube core, for a vector core that has asked for it.
    template <typename Work>
    void Serve(bool waits, Site site, Work work)
    {
        if (onCubeCore) return work();
        Core& client = *machine.core;
        if (!machine.blockCores.cubes)
            Fail("deadlock", site, "Matmul waits for ever, because the kernel's type gives it no cube core");
        const Arrival request = Sent(kMatmul, Pipe::MTE3, site);
        RunOn(*client.siblings[0]);
        Receive(request, kMatmul, Pipe::S, site);
        work();
        answer = Sent(kMatmul, Pipe::FIX, site);
        RunOn(client);
        GiveWay();  // so that the two vector cores take turns, as they do on a card
        if (waits) Receive(*std::exchange(answer, {}), kMatmul, Pipe::S, site);
    }

    void Check(const MatmulUnit& unit, Site site) const
    {
        const auto& tiling = unit.tiling;
        if (!unit.a.isSet || !unit.b.isSet)
            Fail("bad-parameter", site, "Matmul has had no SetTensor%c", unit.a.isSet ? 'B' : 'A');
        if (tiling.baseM <= 0 || tiling.baseN <= 0 || tiling.baseK <= 0)
            Fail("bad-parameter", site,
                 "Matmul's tiling has baseM = %d, baseN = %d and baseK = %d, which must be above 0", tiling.baseM,
                 tiling.baseN, tiling.baseK);
        const ElementType a = unit.a.at.type, b = unit.b.at.type;
        const int64_t height = std::min<int64_t>(tiling.baseM, RoundUp(unit.rows, kFractalRows));
        const int64_t width = std::min<int64_t>(tiling.baseN, RoundUp(unit.columns, kFractalRows));
        const int64_t depth = std::min<int64_t>(tiling.baseK, RoundUp(unit.terms, kFractalRows));
        const std::tuple<Space, int64_t> needs[] = {{Space::L0A, a.BytesOf(height * depth)},
                                                    {Space::L0B, b.BytesOf(width * depth) / (1 + unit.b.isSparse)},
                                                    {Space::L0C, height * width * sizeof(float)}};
        for (const auto& [space, size] : needs) {
            if (const int64_t room = (*machine.core)[space].size; size > room)
                Fail("ub-overflow", site, "a base block of Matmul needs %lld bytes, but %s has %lld", (long long)size,
                     kSpaceNames[int(space)], (long long)room);
        }
    }

    // With `ofVectorCore`, it loads the operands that lie in a vector core's own memories, and otherwise all the rest.
    void Load(const MatmulUnit& unit, const Instruction& load, bool ofVectorCore)
    {
        const auto isDue = [&](const Address& at) { return (at.isLocal && unit.caller != kCubeCore) == ofVectorCore; };
        const auto& tiling = unit.tiling;
        if (isDue(unit.a.at))
            left = machine.timingOnly
                       ? Touched(load, unit.a)
                       : Loaded(load, unit, false, {unit.rows, unit.terms, tiling.M, tiling.Ka}, roomOfA);
        if (isDue(unit.b.at))
            right = machine.timingOnly
                        ? Touched(load, unit.b)
                        : Loaded(load, unit, true, {unit.columns, unit.terms, tiling.N, tiling.Kb}, roomOfB);
        if (isDue(unit.bias.at) && unit.bias.isSet && !machine.timingOnly)
            bias = ReadRows(load, unit.bias.at, 1, unit.columns, 0);
        if (isDue(unit.quantScales) && unit.quantisation == kScales && !machine.timingOnly)
            scales = Read(load, unit.quantScales, unit.columns * sizeof(uint64_t));
        if (ofVectorCore) return;
        load.Takes(std::string(left.type.name) + " by " + right.type.name + " into " + SumsOf(left.type).name);
        if (unit.usesHf32 && left.type.bits == 32) {
            RoundToHf32(left, unit.tiesHf32ToZero);
            RoundToHf32(right, unit.tiesHf32ToZero);
        }
        isLoaded = true;
    }

    static Factor Touched(const Instruction& load, const MatmulOperand& operand)
    {
        Read(load, operand.at, 1);
        return Factor(Matrix(operand.at.type, 0, 0), 0);
    }

    void Prepare(const MatmulUnit& unit, Site site)
    {
        if (isLoaded) return;
        Check(unit, site);
        const bool hasOwn = unit.a.at.isLocal || unit.b.at.isLocal || unit.bias.at.isLocal || unit.quantScales.isLocal;
        if (hasOwn && !onCubeCore) MoveOwn(Pipe::MTE3, site, [&](const Instruction& load) { Load(unit, load, true); });
    }

    bool Advance(const MatmulUnit& unit)
    {
        const auto& tiling = unit.tiling;
        const int64_t down = UnitsFor(unit.rows, tiling.baseM), across = UnitsFor(unit.columns, tiling.baseN);
        const int64_t depth = unit.givesParts ? tiling.baseK : unit.terms;
        const int64_t parts = unit.givesParts ? UnitsFor(unit.terms, depth) : 1;
        for (; next < down * across * parts; ++next) {
            const int64_t place = next / parts, firstTerm = next % parts * depth;
            const int64_t row = tiling.iterateOrder == 1 ? place / across : place % down;
            const int64_t column = tiling.iterateOrder == 1 ? place % across : place / down;
            if ((unit.blocks == kLower && column > row) || (unit.blocks == kUpper && column < row)) continue;
            block = {row * tiling.baseM,
                     column * tiling.baseN,
                     std::min<int64_t>(tiling.baseM, unit.rows - row * tiling.baseM),
                     std::min<int64_t>(tiling.baseN, unit.columns - column * tiling.baseN),
                     firstTerm,
                     std::min(depth, unit.terms - firstTerm)};
            ++next;
            return true;
        }
        next = 0;
        isLoaded = false;
        return false;
    }

    // L1 has two buffers for each factor. One that fits there whole is loaded once for a run of blocks.
    void Compute(const MatmulUnit& unit, bool accumulates, Site site)
    {
        const auto& tiling = unit.tiling;
        const ElementType type = unit.a.at.type;
        const int64_t step = tiling.baseK * std::max(std::min(tiling.stepKa, tiling.stepKb), 1);
        const bool holdsLeft = isLoaded && heldRow == block.firstRow && tiling.depthA1 * tiling.baseK >= unit.terms;
        const bool holdsRight =
            isLoaded && heldColumn == block.firstColumn && tiling.depthB1 * tiling.baseK >= unit.terms;
        heldRow = block.firstRow;
        heldColumn = block.firstColumn;
        Await(Pipe::M, drained[tiling.dbL0C == 2 ? ++results % 2 : 0]);
        for (int64_t first = 0; first < block.terms || !isLoaded; first += step) {
            const int64_t terms = std::min(step, block.terms - first);
            Clock& freed = consumed[++loads % 2];
            Await(Pipe::MTE2, freed);
            const Instruction load(kMatmul, Pipe::MTE2, site);
            const int64_t lines = (holdsLeft ? 0 : block.rows) + (holdsRight ? 0 : block.columns);
            EntryOf(load).bytes = type.BytesOf(lines * terms);
            EntryOf(load).rows = lines;
            if (!isLoaded) Load(unit, load, false);
            Await(Pipe::M, Signal(Pipe::MTE2));
            LogProduct(Instruction(kMatmul, Pipe::M, site), type, block.rows, block.columns, terms,
                       unit.usesHf32 && type.bits == 32);
            freed = Signal(Pipe::M);
        }
        if (machine.timingOnly) return;
        if (!accumulates || sums.rows != block.rows || sums.columns != block.columns) {
            sums = Matrix(SumsOf(type), block.rows, block.columns);
            if (unit.bias.isSet && block.firstTerm == 0)
                FillRows(sums, bias.Part(0, 1, block.firstColumn, block.columns));
        }
        AddProduct(sums, left, right, {block.firstRow, block.firstColumn, block.firstTerm, block.terms});
    }

    Instruction BeginDrain(const MatmulUnit& unit, ElementType type, Site site)
    {
        Await(Pipe::FIX, Signal(Pipe::M));
        Await(Pipe::FIX, Signal(Pipe::FIX));
        const Instruction drain(kMatmul, Pipe::FIX, site);
        Logged& entry = EntryOf(drain);
        entry.repeats = block.rows * block.columns;
        entry.bytes = type.BytesOf(entry.repeats);
        entry.rows = block.rows;
        drained[unit.tiling.dbL0C == 2 ? results % 2 : 0] = Signal(Pipe::FIX);
        return drain;
    }

    void Store(const MatmulUnit& unit, const Instruction& drain, const MatmulOutput& output)
    {
        if (machine.timingOnly) return;
        const ElementType type = output.at.type;
        Bytes factors = unit.quantisation == kOneScale ? BytesOf(unit.quantScale) : Bytes();
        if (unit.quantisation == kScales) {
            Matrix all(ElementOf<uint64_t>(), 1, unit.columns);
            all.bytes = scales;
            factors = all.Part(0, 1, block.firstColumn, block.columns).bytes;
        }
        const bool callsBack = unit.c.copyOut && !output.at.isLocal;
        Matrix result = callsBack ? Matrix() : Converted(sums, type, factors, unit.rectifies);
        const bool isLocal = output.at.isLocal, isAlone = output.isSequential;
        const int64_t row = isAlone ? 0 : block.firstRow, column = isAlone ? 0 : block.firstColumn;
        int64_t height = isLocal ? unit.rows : unit.tiling.M;
        int64_t width = isLocal ? unit.columns : unit.tiling.N;
        if (unit.resultPitch) width = unit.resultPitch;
        if (isAlone) {
            height = block.rows;
            width = block.columns;
        }
        Registers& settings = Settings();
        const auto before = std::pair(settings.atomic, settings.combine);
        if (output.atomic) {
            settings.atomic = output.atomic;
            settings.combine = output.combine;
        }
        if (callsBack) {
            DataCopyOutParams params;
            params.dstStride = width;
            params.curM = block.firstRow / unit.tiling.baseM;
            params.curN = block.firstColumn / unit.tiling.baseN;
            DrainByCallback(unit, sums, output.at + type.BytesOf(row * width + column), params, roomOfC, drain.site);
        } else if (unit.c.format == CubeFormat::NZ) {
            const int64_t strip = unit.splitsChannels ? kBlock : std::max(type.BytesOf(kFractalRows), kBlock);
            const int64_t stride = (isLocal ? RoundUp(height, kFractalRows) : height) * strip;
            WriteStrips(drain, output.at + (type.BytesOf(column) / strip * stride + row * strip), result, strip,
                        stride);
        } else if (unit.c.format == CubeFormat::COLUMN_MAJOR) {
            WriteRows(drain, output.at + type.BytesOf(column * height + row), result.Transposed(),
                      type.BytesOf(height));
        } else {
            if (unit.c.format == CubeFormat::ND_ALIGN) {
                width = RoundUp(width, type.PerBlock());
                result = result.Part(0, result.rows, 0, RoundUp(result.columns, type.PerBlock()));
            }
            WriteRows(drain, output.at + type.BytesOf(row * width + column), result, type.BytesOf(width));
        }
        std::tie(settings.atomic, settings.combine) = before;
    }

    // A result for a vector core's UB goes there through that core's own MTE2.
    template <typename Work>
    void Deliver(const MatmulUnit& unit, const MatmulOutput& output, bool waits, Site site, Work compute)
    {
        const bool isOwn = output.at.isLocal && !onCubeCore;
        Serve(waits || isOwn, site, [&] {
            compute();
            Instruction drain = BeginDrain(unit, output.at.type, site);
            if (!isOwn && output.at.isLocal && SpaceOf(output.at.local) == Space::UB) drain.sibling = 1;
            if (!isOwn) Store(unit, drain, output);
            if (output.at.isLocal && !isOwn) Await(Pipe::S, machine.core->issued);
        });
        if (!isOwn) return;
        MoveOwn(Pipe::MTE2, site, [&](const Instruction& copy) {
            EntryOf(copy).bytes = output.at.type.BytesOf(block.rows * block.columns);
            EntryOf(copy).rows = 1;
            Store(unit, copy, output);
        });
    }

    void All(const MatmulUnit& unit, const MatmulOutput& output, bool waits, Site site)
    {
        next = 0;
        isLoaded = false;
        Prepare(unit, site);
        const auto each = [&] {
            while (Advance(unit)) Deliver(unit, output, waits, site, [&] { Compute(unit, false, site); });
        };
        if (output.at.isLocal)
            each();
        else
            Serve(waits, site, each);
    }

    bool isLoaded = false;
    Factor left, right;
    Matrix bias, sums;
    Bytes scales;
    Local roomOfA, roomOfB, roomOfC;  // for the callbacks
    Block block{};
    int64_t next = 0, loads = 0, results = 0, heldRow = -1, heldColumn = -1;
    Clock consumed[2] = {}, drained[2] = {};
    std::optional<Arrival> answer;
};

MatmulUnit::State& MatmulUnit::Own()
{
    if (!state_) state_ = std::make_shared<State>();
    return *state_;
}

void MatmulUnit::Restart()
{
    State& state = Own();
    state.next = 0;
    state.isLoaded = false;
    state.left = state.right = {};
}

bool MatmulUnit::Iterate(bool accumulates, Site site)
{
    State& state = Own();
    if (caller == kCubeCore && !onCubeCore) return false;
    state.Prepare(*this, site);
    if (!state.Advance(*this)) return false;
    state.Serve(false, site, [&] { state.Compute(*this, accumulates, site); });
    return true;
}

void MatmulUnit::GetResult(const MatmulOutput& output, Site site)
{
    if (caller == kCubeCore && !onCubeCore) return;
    if (!Own().block.rows) Fail("deadlock", site, "GetTensorC waits for ever, because Iterate has computed nothing");
    Own().Deliver(*this, output, true, site, [] {});
}

// Where several cores make one call together, one of them computes it between two flags.
void MatmulUnit::IterateAll(const MatmulOutput& output, bool waits, Site site)
{
    const int vectors = machine.blockCores.vectors;
    const bool isJoint = (caller == kBothVectorCores && vectors > 1) || (caller == kEveryCore && vectors > 0);
    const int mode = caller == kEveryCore ? 2 : 1;
    const auto meet = [&] {
        SetCoreFlag(mode, onCubeCore ? Pipe::FIX : Pipe::MTE3, kDualMasterFlag, site);
        WaitCoreFlag(mode, Pipe::S, kDualMasterFlag, site);
    };
    if (isJoint) meet();
    if (caller == kEachVectorCore || (caller == kBothVectorCores ? subBlock == 0 : onCubeCore))
        Own().All(*this, output, waits || isJoint, site);
    if (isJoint) meet();
}

// The layouts with an S before their N interleave their matrices.
int64_t MatmulUnit::BatchOffset(Which which, int64_t number) const
{
    const auto [batch, length, heads, width] = LengthsOf(*this, which);
    const int64_t areas[] = {rows * terms, terms * columns, rows * columns};
    switch (LayoutOf(*this, which)) {
        case LayoutMode::BSNGD: return number / heads * length * heads * width + number % heads * width;
        case LayoutMode::SBNGD: return number * width;
        default: return number * areas[which];
    }
}

void MatmulUnit::IterateBatch(const MatmulOutput& output, const MatmulBatch& batch, bool waits, Site site)
{
    if (caller == kCubeCore && !onCubeCore) return;
    const int64_t count = std::max(batch.ofA, batch.ofB);
    if (std::min(batch.ofA, batch.ofB) <= 0 || count % batch.ofA || count % batch.ofB)
        Fail("bad-parameter", site,
             "IterateBatch has batches of %lld and %lld, and one must be a multiple of the other", (long long)batch.ofA,
             (long long)batch.ofB);
    Own();  // so that the copy shares the state
    MatmulUnit one = *this;
    one.tiling.M = rows;
    one.tiling.N = columns;
    one.tiling.Ka = one.tiling.Kb = terms;
    if (a.isTransposed)
        one.tiling.M = BatchPitch(*this, kA, rows);
    else
        one.tiling.Ka = BatchPitch(*this, kA, terms);
    if (b.isTransposed)
        one.tiling.Kb = BatchPitch(*this, kB, terms);
    else
        one.tiling.N = BatchPitch(*this, kB, columns);
    one.resultPitch = output.isSequential ? columns : BatchPitch(*this, kC, columns);
    for (int64_t each = batch.first; each < batch.first + count; ++each) {
        const auto moved = [&](const Address& at, Which which, int64_t number, int64_t stride) {
            return at + at.type.BytesOf(stride ? number * stride : BatchOffset(which, number));
        };
        one.a.at = moved(a.at, kA, each / (count / batch.ofA), batch.strideA);
        one.b.at = moved(b.at, kB, each / (count / batch.ofB), batch.strideB);
        one.bias.at = bias.at + bias.at.type.BytesOf(hasBatchedBias ? each * columns : 0);
        const Address result = moved(output.at, kC, each, output.isSequential ? rows * columns : batch.strideC);
        Own().All(one, {result, output.atomic, false, output.combine}, waits, site);
    }
}

void MatmulUnit::Wait(Site site)
{
    if (Own().answer) Receive(*std::exchange(Own().answer, {}), kMatmul, Pipe::S, site);
}
}  // namespace sim
