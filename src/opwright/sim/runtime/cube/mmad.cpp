// Mmad, and the unit flags by which it takes turns with Fixpipe.
#include "opwright/cube/mmad.h"

#include "matrices.h"

namespace sim {
namespace {
constexpr int64_t kSumsFractal = kFractalRows * kSumsRow;
// Mmad's page says that a result of fewer fractals needs a barrier before it is added to again.
constexpr int64_t kFewFractals = 10;

void CheckOperands(const Instruction& mmad, const Address& c, const Address& a, const Address& b,
                   const Multiplication& job)
{
    mmad.Takes(std::string(a.type.name) + " by " + b.type.name + " into " + c.type.name);
    RequireIn(mmad, "result", c, {Space::L0C}, kSumsFractal);
    RequireIn(mmad, "left matrix", a, {Space::L0A}, kFractal);
    RequireIn(mmad, "right matrix", b, {Space::L0B}, kFractal);
    for (const auto& [name, length] : {std::pair("m", job.m), std::pair("n", job.n), std::pair("k", job.k)})
        mmad.Require(length <= 4095, name, length, "at most 4095");
}

// L0A has the layout ZZ on the 910s and NZ on the 950. A lone row may lie there as it is.
Matrix LeftMatrix(const Instruction& mmad, const Address& a, const Multiplication& job)
{
    if (job.isVector) return ReadRows(mmad, a, 1, job.k, 0);
    if (!IsArchitecture2201()) return ReadFractals(mmad, a, job.m, job.k, 1, UnitsFor(job.m, kFractalRows));
    const int64_t terms = job.alignsTerms && a.type.bits == 32 ? RoundUp(job.k, kFractalRows) : job.k;
    return ReadFractals(mmad, a, job.m, job.k, UnitsFor(terms, a.type.PerBlock()), 1);
}
}  // namespace

void PassUnitFlags(const Instruction& now, int unitFlag, int64_t address, int64_t size)
{
    if (!unitFlag) return;
    now.Require(unitFlag == 2 || unitFlag == 3, "unitFlag", unitFlag, "0, 2 or 3");
    std::vector<UnitFlag>& flags = machine.core->unitFlags;
    flags.resize(machine.l0cSize / kSumsFractal);
    const bool writes = now.pipe == Pipe::M;
    for (int64_t fractal = address / kSumsFractal;
         fractal < std::min<int64_t>(UnitsFor(address + size, kSumsFractal), flags.size()); ++fractal) {
        UnitFlag& flag = flags[fractal];
        if (flag.isSet == writes && flag.signal[int(now.pipe)] != now.order) {
            Fail("deadlock", now.site, "%s waits for ever for a unit flag of L0C, which no %s with unitFlag = 3 has %s",
                 now.name, writes ? "Fixpipe" : "Mmad", writes ? "cleared" : "set");
        }
        if (flag.isSet != writes) Await(now.pipe, flag.signal);
        if (unitFlag == 3) flag = {writes, Signal(now.pipe)};
    }
    LogWaits(now);
}

void Multiply(const Address& c, const Address& a, const Address& b, const Address* bias, const Multiplication& job,
              Site site)
{
    const Instruction mmad(job.isScaled ? "MmadMx" : "Mmad", Pipe::M, site);
    CheckOperands(mmad, c, a, b, job);
    if (IsIdle(mmad, c.local) || !(job.m * job.n * job.k)) return;
    const CubeSettings& settings = Settings().cube;
    const bool usesHf32 = settings.usesHf32 && a.type.bits == 32;
    const int64_t height = RoundUp(job.m, kFractalRows), width = RoundUp(job.n, kFractalRows);
    LogProduct(mmad, a.type, job.m, job.n, job.k, usesHf32);
    PassUnitFlags(mmad, job.unitFlag, c.local.address, height * width * sizeof(float));
    int64_t& settled = machine.core->known[int(Pipe::M)][int(Pipe::M)];
    if (job.unitFlag || (height / kFractalRows) * (width / kFractalRows) >= kFewFractals) settled = mmad.order - 1;
    if (machine.timingOnly) return;

    Factor left(LeftMatrix(mmad, a, job), job.k);
    Factor right(ReadFractals(mmad, b, job.n, job.k, 1, width / kFractalRows), job.k);
    if (usesHf32) {
        RoundToHf32(left, settings.tiesHf32ToZero);
        RoundToHf32(right, settings.tiesHf32ToZero);
    }
    if (job.isScaled) {
        const int64_t pairs = UnitsFor(job.k, 2 * kScaledTerms);
        Scale(left, ReadScales(mmad, ScalesBeside(a, site), left.lines, pairs, pairs));
        Scale(right, ReadScales(mmad, ScalesBeside(b, site), right.lines, pairs, pairs));
    }
    Matrix sums(c.type, left.lines, width);
    if (job.start == Multiplication::kSum) {
        sums = ReadStrips(mmad, bias ? *bias : c, sums.rows, width, kSumsRow, height * kSumsRow);
    } else if (job.start == Multiplication::kBias) {
        Address table = bias ? *bias : c;  // with no tensor, it is read from the table's start
        if (!bias) table.local = BufferAt(0, machine.biasTableSize, site, Space::BT);
        RequireIn(mmad, "bias", table, {Space::BT}, 2 * kBlock);
        Matrix row(c.type, 1, width);
        row.SetStrip(0, 0, job.n * sizeof(float), Read(mmad, table, job.n * sizeof(float)));
        if (job.n < width) row.TaintFrom(1, job.n * sizeof(float), mmad.Garbage("has no bias beyond its n columns"));
        FillRows(sums, row);
    }
    AddProduct(sums, left, right, {0, 0, 0, job.k});
    WriteStrips(mmad, c, sums, kSumsRow, height * kSumsRow);
}
}  // namespace sim
