// Fixpipe: out of L0C, converted, and into global memory, L1 or the UB of a vector core.
#include "matrices.h"

namespace sim {
namespace {
using AscendC::CO2Layout;

struct Mode {
    const char *name, *from, *to;
    enum { kNone, kOne, kEach } scales;
};
#define SIM_MODE(name, from, to, scales) {#name, from, to, Mode::scales},
constexpr Mode kModes[] = {SIM_QUANT_MODES(SIM_MODE)};

void CheckConversion(const Instruction& drain, const Mode& mode, ElementType from, ElementType to)
{
    const std::string target = to.kind == ElementType::kUnsigned && to.bits == 8 ? "int8" : to.name;
    if (*mode.from ? std::strcmp(mode.from, from.name) || target != mode.to : target != from.name)
        Fail("bad-parameter", drain.site, "%s has quantPre = %s, which does not take %s to %s", drain.name, mode.name,
             from.name, to.name);
    if (!machine.timingOnly && !machine.offered.count(std::string("Fixpipe ") + mode.name))
        Report("bad-dtype", drain.site, {}, Format("%s has no mode %s on this chip", drain.name, mode.name));
    if (std::strstr(mode.name, "HYBRID"))
        Fail("unsupported", drain.site, "the bits that %s rounds by are not published", mode.name);
}

void CheckLayout(const Instruction& drain, const Address& to, const Drain& job)
{
    const bool isNz = job.layout == CO2Layout::NZ;
    drain.Require(job.columns <= 4095, "nSize", job.columns, "at most 4095");
    drain.Require(!isNz || job.columns % (job.splitsChannels ? 8 : kFractalRows) == 0, "nSize", job.columns,
                  "whole fractals in the layout NZ");
    drain.Require(job.destinationStride > 0, "dstStride", job.destinationStride, "above 0");
    drain.Require(!job.splitsChannels || (isNz && to.type.kind == ElementType::kFloat32), "isChannelSplit", 1,
                  "0 unless the result is float32 in the layout NZ");
    drain.Require(job.rowStride > 0, "srcNzC0Stride", job.rowStride, "above 0");
    drain.Require(job.halves != Drain::kHalfTheRows || job.rows % 2 == 0, "mSize", job.rows, "even, to be halved");
    drain.Require(job.halves != Drain::kHalfTheColumns || job.columns % 32 == 0, "nSize", job.columns,
                  "a multiple of 32, to be halved");
}

// Strips of bytes are merged in pairs, but for a last one that has no partner.
void Store(const Instruction& drain, const Address& to, const Matrix& result, const Drain& job)
{
    if (job.layout == CO2Layout::ROW_MAJOR) return WriteRows(drain, to, result, job.destinationStride);
    if (job.layout == CO2Layout::COLUMN_MAJOR) return WriteRows(drain, to, result.Transposed(), job.destinationStride);
    const int64_t width = job.splitsChannels ? kBlock : std::max(result.type.BytesOf(kFractalRows), kBlock);
    for (int64_t strip = 0; strip * width < result.pitch; ++strip)
        Write(drain, to + strip * job.destinationStride,
              result.Strip(0, result.rows, strip * width, std::min(width, result.pitch - strip * width)));
}

Matrix Sums(const Instruction& drain, const Address& from, const Drain& job)
{
    const Matrix all =
        ReadStrips(drain, from, (job.rows - 1) * job.rowStride + 1, job.columns, kSumsRow, job.sourceStride * kSumsRow);
    if (job.rowStride == 1) return all;
    Matrix chosen(from.type, job.rows, job.columns);
    for (int64_t row = 0; row < job.rows; ++row)
        chosen.SetStrip(row, 0, all.pitch, all.Strip(row * job.rowStride, 1, 0, all.pitch));
    return chosen;
}

void LogDrain(const Instruction& drain, const Address& to, const Drain& job)
{
    Logged& entry = EntryOf(drain);
    entry.bytes = job.matrices * to.type.BytesOf(job.rows * job.columns);
    entry.repeats = job.matrices * job.rows * job.columns;
    if (to.isLocal) return;
    int64_t lines = job.columns;
    if (job.layout == CO2Layout::ROW_MAJOR) lines = job.rows;
    if (job.layout == CO2Layout::NZ) lines = UnitsFor(job.columns, kFractalRows);
    const bool isDense = job.destinationStride * lines * job.matrices == entry.bytes;
    entry.rows = job.matrices * (isDense ? 1 : lines);
}
}  // namespace

void DrainResults(const char* name, const Address& to, const Address& from, const Local* scales, const Drain& job,
                  Site site)
{
    if (job.hasOtherRelu) Fail("unsupported", site, "%s with preReluMode is not modelled. It takes reluEn", name);
    Instruction drain(name, Pipe::FIX, site);
    const Mode& mode = kModes[job.mode];
    CheckConversion(drain, mode, from.type, to.type);
    RequireIn(drain, "source", from, {Space::L0C}, kSumsRow);
    if (IsArchitecture2201())
        RequireIn(drain, "destination", to, {Space::L1}, kBlock);
    else
        RequireIn(drain, "destination", to, {Space::L1, Space::UB}, kBlock);
    if (IsIdle(drain, from.local) || !(job.matrices * job.rows * job.columns)) return;
    CheckLayout(drain, to, job);
    const bool isToUb = to.isLocal && SpaceOf(to.local) == Space::UB;
    if (isToUb && machine.blockCores.vectors <= (job.halves ? 1 : job.vectorCore))
        Fail("bad-address", site, "%s writes to a vector core that the kernel's type does not give it", name);

    LogDrain(drain, to, job);
    for (int64_t number = 0; number < job.matrices; ++number) {
        for (int64_t strip = 0; strip * kFractalRows < job.columns; ++strip)
            PassUnitFlags(drain, job.unitFlag,
                          from.local.address + (number * job.sourceMatrixStride + strip * job.sourceStride) * kSumsRow,
                          job.rows * kSumsRow);
    }
    if (machine.timingOnly) return;

    if (mode.scales == Mode::kEach && (!scales || scales->buffer < 0))
        Fail("bad-parameter", site, "%s has quantPre = %s, and no tensor of scales", name, mode.name);
    Bytes factors;
    if (mode.scales == Mode::kEach) factors = drain.Read(*scales, job.columns * sizeof(uint64_t));
    if (mode.scales == Mode::kOne) factors = BytesOf(job.scale);
    for (int64_t number = 0; number < job.matrices; ++number) {
        const Matrix result = Converted(Sums(drain, from + number * job.sourceMatrixStride * kSumsRow, job), to.type,
                                        factors, job.rectifies);
        const Address start = to + to.type.BytesOf(number * job.destinationMatrixStride);
        if (!isToUb || !job.halves) {
            drain.sibling = isToUb ? 1 + job.vectorCore : -1;
            Store(drain, start, result, job);
            continue;
        }
        const int64_t rows = job.halves == Drain::kHalfTheRows ? job.rows / 2 : job.rows;
        const int64_t columns = job.halves == Drain::kHalfTheColumns ? job.columns / 2 : job.columns;
        for (int half = 0; half < 2; ++half) {
            drain.sibling = 1 + half;
            Store(drain, start, result.Part(half * (job.rows - rows), rows, half * (job.columns - columns), columns),
                  job);
        }
    }
}
}  // namespace sim
