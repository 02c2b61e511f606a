// A Matmul with no types. It takes its factors whole, and logs the loads and products that its tiling implies.
#pragma once

#include <memory>

#include "../tiling_structs.h"
#include "elements.h"
#include "formats.h"

namespace sim {
// A kernel's own functions, which bring one tile of a factor into L1, and take one block of the result out of L0C.
using MatmulCopyIn = void (*)(const AscendC::LocalTensor<int8_t>& to, const void* from, int row, int column, int rows,
                              int columns, uint64_t userTiling, uint64_t userData);
using MatmulCopyOut = void (*)(const void* to, const AscendC::LocalTensor<int8_t>& from, const void* params,
                               uint64_t userTiling, uint64_t userData);

// The parameters that a MatmulCopyOut gets for its block.
struct DataCopyOutParams {
    uint16_t cBurstNum = 0, burstLen = 0, srcStride = 0;
    uint32_t dstStride = 0;
    uint16_t oriNSize = 0;
    bool enUnitFlag = false;
    uint64_t quantScalar = 0, cbufWorkspaceAddr = 0;
    int32_t curM = 0, curN = 0;
};

struct MatmulOperand {
    Address at;
    CubeFormat format = CubeFormat::ND, scaleFormat = CubeFormat::ND;
    LayoutMode layout = LayoutMode::NONE;
    bool isSet = false, isTransposed = false;
    Address scales, index;  // for 32 terms each, and of a sparse matrix's elements
    bool hasScales = false, areScalesTransposed = false, isSparse = false;
    MatmulCopyIn copy = nullptr;
    MatmulCopyOut copyOut = nullptr;
};

struct MatmulOutput {
    Address at;
    int atomic = 0;
    bool isSequential = false;
    Combine combine = nullptr;
};

struct MatmulBatch {
    int64_t ofA, ofB, strideA = 0, strideB = 0, strideC = 0;
    int64_t first = 0;  // of all the products in the layouts
};

class MatmulUnit {
public:
    enum Caller { kCubeCore, kEachVectorCore, kBothVectorCores, kEveryCore };
    enum Blocks { kAll, kLower, kUpper };
    enum Which { kA, kB, kC };  // in the order of their layouts in the tiling

    void Restart();  // after a factor or a shape has changed
    bool Iterate(bool accumulates, Site site);
    void GetResult(const MatmulOutput& output, Site site);
    void IterateAll(const MatmulOutput& output, bool waits, Site site);
    void IterateBatch(const MatmulOutput& output, const MatmulBatch& batch, bool waits, Site site);
    void Wait(Site site);
    int64_t BatchOffset(Which which, int64_t number) const;  // in elements

    AscendC::tiling::TCubeTiling tiling;
    int64_t rows = 0, columns = 0, terms = 0;  // of this core's share
    int64_t resultPitch = 0;                   // if that is not N
    MatmulOperand a, b, c, bias;
    Address quantScales;
    uint64_t quantScale = 0;
    uint64_t userTiling = 0, userData = 0;  // for the callbacks
    bool loadsSteps = false;                // whether a tile in L1 is of several base blocks
    enum { kUnscaled, kOneScale, kScales } quantisation = kUnscaled;
    Caller caller = kCubeCore;
    Blocks blocks = kAll;
    bool givesParts = false, splitsChannels = false, rectifies = false, hasBatchedBias = true, usesHf32 = false,
         tiesHf32ToZero = false;

private:
    struct State;
    State& Own();
    std::shared_ptr<State> state_;
};
}  // namespace sim
