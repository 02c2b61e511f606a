// The scratch memory of high-level functions and reductions.
#pragma once

#include "overlap.h"
#include "../tensors.h"

namespace sim {
// A tensor that the author passes, or else the UB that no buffer has taken.
struct Scratch {
    Local at;
    int64_t size = 0;
    bool isGiven = false;

    Scratch() = default;
    template <typename T>
    Scratch(const AscendC::LocalTensor<T>& tensor) : at(tensor.at), size(tensor.GetLength()), isGiven(true)
    {
    }
};

// Checks that the scratch has `least` bytes, apart from the operands, and leaves up to `most` of them undefined.
void UseScratch(const Instruction& instruction, Scratch scratch, int64_t least, int64_t most,
                const std::vector<Extent>& operands);

// Leaves a source undefined, as isReuseSource allows.
void ReuseSource(const Instruction& instruction, const Extent& source);

// What a high-level element-wise function does beside computing its result.
void FinishFunction(const Instruction& instruction, const Scratch& scratch, bool reusesSource, int64_t count, Local dst,
                    std::initializer_list<Local> sources);
}  // namespace sim
