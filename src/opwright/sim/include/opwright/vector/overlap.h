// Which operands of an instruction may share bytes. Each function reports an overlap, and says whether there is none.
#pragma once

#include <initializer_list>

#include "../core.h"

namespace sim {
struct Extent {
    Local at;
    int64_t size;
    const char* name;  // as a finding calls it
};
bool CheckApart(const Instruction& instruction, const Extent& first, const Extent& second);

// For an instruction that gives one element for each lane.
bool CheckOperands(const Instruction& instruction, const Lanes& lanes, int64_t widestItem, const Strided& dst,
                   std::initializer_list<Strided> sources);

// For an instruction that gives `size` bytes for each repeat, `pitch` bytes apart.
bool CheckResults(const Instruction& instruction, const Lanes& lanes, Local dst, int64_t size, int64_t pitch,
                  const Strided& src);
}  // namespace sim
