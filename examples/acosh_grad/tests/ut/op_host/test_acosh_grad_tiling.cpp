// Tests AcoshGrad's tiling, in every combination of dtypes and on each chip.
#include <cstring>

#include <gtest/gtest.h>

#include "tiling_case_executor.h"
#include "../../../op_kernel/acosh_grad_tiling_data.h"
#include "../../../op_kernel/acosh_grad_tiling_key.h"
#include "../acosh_grad_test_call.h"

namespace AcoshGradTest {
namespace {
struct Chip {
    uint64_t cores;
    uint64_t ubBytes;
};

constexpr Chip CHIPS[] = {
    {48, 196608}, // ascend910b
    {48, 196608}, // ascend910_93
};

bool Tile(const Call& call, const Dtypes& dtypes, const Chip& chip, TilingInfo& info)
{
    static char compileInfo = 0; // tiling reads the platform instead
    auto para = MakePara<gert::TilingContextPara>(call, dtypes, &compileInfo, chip.cores, chip.ubBytes, TILING_BYTES);
    return ExecuteTiling(para, info);
}

// The cores' ranges add up to the tensor, and the tiles to each range.
void ExpectRanges(const AcoshGradTilingData& tiling, uint64_t blocks, uint64_t elements)
{
    constexpr uint64_t REPEAT_ELEMENTS = 64;
    EXPECT_EQ(tiling.totalLength, elements);
    EXPECT_EQ(tiling.coreNum, blocks);
    EXPECT_EQ((tiling.coreNum - 1) * tiling.blockLength + tiling.tailBlockLength, elements);
    EXPECT_LE(tiling.tailBlockLength, tiling.blockLength);
    EXPECT_EQ(tiling.tileLength % REPEAT_ELEMENTS, 0U);
    if (elements > 0) {
        EXPECT_EQ((tiling.tileNum - 1) * tiling.tileLength + tiling.lastTileLength, tiling.blockLength);
        EXPECT_EQ((tiling.tailTileNum - 1) * tiling.tileLength + tiling.tailLastTileLength, tiling.tailBlockLength);
        EXPECT_LE(tiling.lastTileLength, tiling.tileLength);
        EXPECT_LE(tiling.tailLastTileLength, tiling.tileLength);
    }
}

// `elements` are those of the first pass, or -1 if that has no walk. There are several `keys` if the dtypes or the
// chip decide among them.
void ExpectTiling(const Call& call, int64_t elements, const std::set<int64_t>& keys)
{
    for (const Chip& chip : CHIPS) {
        for (size_t mode = 0; mode < COMBINATIONS.size(); ++mode) {
            if (!call.Takes(mode)) {
                continue;
            }
            TilingInfo info;
            AcoshGradTilingData tiling{};
            ASSERT_TRUE(Tile(call, COMBINATIONS[mode], chip, info));
            ASSERT_GE(info.tilingDataSize, sizeof(tiling));
            std::memcpy(&tiling, info.tilingData.get(), sizeof(tiling));
            EXPECT_EQ(keys.count(info.tilingKey), 1U) << "the key is " << info.tilingKey;
            EXPECT_EQ(tiling.dtypeMode, mode);
            EXPECT_GE(info.blockNum, 1U);
            EXPECT_LE(info.blockNum, chip.cores);
            ExpectRanges(tiling, info.blockNum, elements);
        }
    }
}

void ExpectRefusal(const Call& call, const Dtypes& dtypes = COMBINATIONS[0], const Chip& chip = CHIPS[0])
{
    TilingInfo info;
    EXPECT_FALSE(Tile(call, dtypes, chip, info));
}
} // namespace

TEST(AcoshGradTiling, empty)
{
    const Shapes shapes = {{0}, {0}, {0}};
    const Call call{shapes};
    ExpectTiling(call, 0, {ACOSH_GRAD_KEY_QUEUED});
}

TEST(AcoshGradTiling, one_element)
{
    const Shapes shapes = {{1}, {1}, {1}};
    const Call call{shapes};
    ExpectTiling(call, 1, {ACOSH_GRAD_KEY_SMALL});
}

TEST(AcoshGradTiling, one_short_block)
{
    const Shapes shapes = {{7}, {7}, {7}};
    const Call call{shapes};
    ExpectTiling(call, 7, {ACOSH_GRAD_KEY_SMALL});
}

TEST(AcoshGradTiling, ragged)
{
    const Shapes shapes = {{7, 143}, {7, 143}, {7, 143}};
    const Call call{shapes};
    ExpectTiling(call, 1001, {ACOSH_GRAD_KEY_SMALL});
}

TEST(AcoshGradTiling, aligned)
{
    const Shapes shapes = {{16, 64}, {16, 64}, {16, 64}};
    const Call call{shapes};
    ExpectTiling(call, 1024, {ACOSH_GRAD_KEY_SMALL});
}

TEST(AcoshGradTiling, several_cores)
{
    const Shapes shapes = {{16, 1024}, {16, 1024}, {16, 1024}};
    const Call call{shapes};
    ExpectTiling(call, 16384, {ACOSH_GRAD_KEY_SMALL});
}

TEST(AcoshGradTiling, large_ragged)
{
    const Shapes shapes = {{263, 1021}, {263, 1021}, {263, 1021}};
    const Call call{shapes};
    ExpectTiling(call, 268523, {ACOSH_GRAD_KEY_QUEUED});
}

TEST(AcoshGradTiling, large)
{
    const Shapes shapes = {{1024, 1024}, {1024, 1024}, {1024, 1024}};
    const Call call{shapes};
    ExpectTiling(call, 1048576, {ACOSH_GRAD_KEY_QUEUED});
}

TEST(AcoshGradTiling, beyond_32_bits)
{
    const Shapes shapes = {{65537, 65539}, {65537, 65539}, {65537, 65539}};
    const Call call{shapes};
    ExpectTiling(call, 4295229443, {ACOSH_GRAD_KEY_QUEUED});
}

TEST(AcoshGradTiling, refuses_unequal_shapes)
{
    const Shapes shapes = {{7, 143}, {7, 144}, {7, 143}};
    const Call call{shapes};
    ExpectRefusal(call);
}

TEST(AcoshGradTiling, refuses_nine_dimensions)
{
    const Shapes shapes = {{1, 1, 1, 1, 1, 1, 1, 1, 1}, {1, 1, 1, 1, 1, 1, 1, 1, 1}, {7, 143}};
    const Call call{shapes};
    ExpectRefusal(call);
}

TEST(AcoshGradTiling, refuses_an_output_of_another_size)
{
    const Shapes shapes = {{7, 143}, {7, 143}, {1002}};
    const Call call{shapes};
    ExpectRefusal(call);
}

TEST(AcoshGradTiling, refuses_another_dtype)
{
    const Shapes shapes = {{7, 143}, {7, 143}, {7, 143}};
    const Call call{shapes};
    Dtypes dtypes = COMBINATIONS[0];
    dtypes[0] = ge::DT_COMPLEX64;
    ExpectRefusal(call, dtypes);
}

TEST(AcoshGradTiling, refuses_a_ub_that_holds_no_tile)
{
    constexpr Chip TINY = {1, 64};
    const Shapes shapes = {{7, 143}, {7, 143}, {7, 143}};
    const Call call{shapes};
    ExpectRefusal(call, COMBINATIONS[0], TINY);
}
} // namespace AcoshGradTest
