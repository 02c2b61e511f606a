// A register's lanes, taken apart, and the vector function that an instruction belongs to.
#pragma once

#include <algorithm>

#include "../machine.h"
#include "opwright/registers/core.h"

namespace sim::reg {
struct Lane {
    uint64_t bits, undefined;  // the second marks bits of the first
    uint8_t origin;
    void Inherit(const Lane& source)
    {
        if (source.undefined) {
            undefined = ~0ULL;
            origin = source.origin;
        }
    }
};
constexpr Lane kZero{};

// An instruction of the running vector function.
class Step : public Instruction {
public:
    enum Unit { kArithmetic, kTransfer };
    Step(Call call, int lanes, Unit unit = kArithmetic);

    void Takes(const Type& type) const;
    void ReadLanes(const Operand& operand, Lane* lanes, int count) const;
    void ReadMask(const Vector* mask, int stride, Lane* flags, int count) const;  // with no mask, all are set
    void WriteLanes(const Operand& operand, const Lane* lanes) const;
    void WriteLanes(const Operand& operand, Lane* lanes, Predicate predicate) const;  // which changes `lanes`
};

bool IsDefined(const Vector& vector);

// The lanes of 32 bits, for the short cuts that defined values allow. Reading says whether they are defined.
using Words = std::array<uint32_t, kBytes / sizeof(uint32_t)>;
bool ReadWords(const Operand& operand, Words& words);
void WriteWords(const Operand& operand, const Words& words);
inline bool SelectsWord(const Vector& mask, size_t lane) { return mask.data[lane * sizeof(uint32_t)] & 1; }

double RealOf(const Type& type, uint64_t bits);
Whole WholeOf(const Type& type, uint64_t bits);
uint64_t BitsOf(const Type& type, double value);

// The UB through a pointer. `holder` is the register's number, since two accesses of one register keep their order.
Local Resolve(const Step& step, const void* pointer, int itemSize, int alignment);
Bytes Fetch(const Step& step, Local at, int64_t size, int64_t holder);
void Deposit(const Step& step, Local at, const Bytes& bytes, int64_t holder);
}  // namespace sim::reg
