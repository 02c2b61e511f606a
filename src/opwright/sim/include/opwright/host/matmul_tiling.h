// The tiling API of Matmul. It obeys the documented limits and the caller's settings. Its choices are not the vendor's.
#pragma once

#include <algorithm>

#include "../cube/formats.h"
#include "../platform.h"
#include "rows.h"

namespace matmul_tiling {
// clang-format off
enum class DataType : int32_t {
    DT_FLOAT, DT_FLOAT16, DT_INT8, DT_INT32, DT_UINT8, DT_INT16 = 6, DT_UINT16, DT_UINT32, DT_INT64, DT_UINT64,
    DT_DOUBLE, DT_BOOL, DT_BF16 = 27, DT_UNDEFINED, DT_INT4, DT_BFLOAT16 = 33, DT_HIFLOAT8, DT_FLOAT8_E4M3FN,
    DT_FLOAT8_E5M2, DT_FLOAT4_E2M1, DT_FLOAT8_E8M0, DT_FLOAT4_E1M2, DT_MAX
};
enum class TPosition : int32_t {
    GM, A1, A2, B1, B2, C1, C2, CO1, CO2, VECIN, VECOUT, VECCALC, LCM = VECCALC, SPM, SHM = SPM, TSCM, MAX
};
// clang-format on
using sim::CubeFormat;
enum class MatrixTraverse : int32_t { NOSET, FIRSTM, FIRSTN };
enum class MatrixMadType : int32_t { NORMAL, HF32, MXMODE };
enum class DequantType : int32_t { SCALAR, TENSOR };
enum class ScheduleType : int32_t { INNER_PRODUCT, OUTER_PRODUCT, N_BUFFER_33 };

struct SysTilingTempBufSize {
    int32_t ubSize = 0, l1Size = 0, l0cSize = 0;
};
struct PlatformInfo {
    platform_ascendc::SocVersion socVersion;
    uint64_t l1Size = 0, l0CSize = 0, ubSize = 0, l0ASize = 0, l0BSize = 0;
};
struct MatmulConfigParams {
    MatmulConfigParams(int32_t type = 1, bool cachesUb = false, ScheduleType schedule = ScheduleType::INNER_PRODUCT,
                       MatrixTraverse order = MatrixTraverse::NOSET, bool convertsOnVectors = false)
        : mmConfigType(type),
          enableL1CacheUB(cachesUb),
          scheduleType(schedule),
          traverse(order),
          enVecND2NZ(convertsOnVectors)
    {
    }
    int32_t mmConfigType;
    bool enableL1CacheUB;
    ScheduleType scheduleType;
    MatrixTraverse traverse;
    bool enVecND2NZ;
};

// Each setter gives 0.
class MatmulApiTilingBase {
public:
    MatmulApiTilingBase() = default;
    explicit MatmulApiTilingBase(const PlatformInfo& chip) : l1_(chip.l1Size), l0c_(chip.l0CSize), ub_(chip.ubSize) {}
    explicit MatmulApiTilingBase(const platform_ascendc::PlatformAscendC& chip)
    {
        chip.GetCoreMemSize(platform_ascendc::CoreMemType::L1, l1_);
        chip.GetCoreMemSize(platform_ascendc::CoreMemType::L0_C, l0c_);
        chip.GetCoreMemSize(platform_ascendc::CoreMemType::UB, ub_);
    }

    int32_t SetAType(TPosition place, CubeFormat, DataType type, bool = false)
    {
        bitsA_ = BitsOf(type);
        isWhole_[0] = place == TPosition::TSCM;
        return 0;
    }
    int32_t SetBType(TPosition place, CubeFormat, DataType type, bool = false)
    {
        bitsB_ = BitsOf(type);
        isWhole_[1] = place == TPosition::TSCM;
        return 0;
    }
    int32_t SetCType(TPosition, CubeFormat, DataType) { return 0; }
    int32_t SetBiasType(TPosition, CubeFormat, DataType) { return 0; }
    int32_t SetScaleAType(TPosition, CubeFormat, bool = false) { return 0; }
    int32_t SetScaleBType(TPosition, CubeFormat, bool = true) { return 0; }
    int32_t SetDequantType(DequantType) { return 0; }
    int32_t SetMadType(MatrixMadType type)
    {
        if (type == MatrixMadType::MXMODE) termUnit_ = 64;
        return 0;
    }
    int32_t SetSparse(bool = false) { return 0; }
    int32_t SetDoubleBuffer(bool, bool, bool, bool, bool = true, bool = true) { return 0; }
    int32_t SetShape(int32_t m, int32_t n, int32_t k)
    {
        shape_[0] = m;
        shape_[1] = n;
        shape_[2] = k;
        return 0;
    }
    int32_t SetOrgShape(int32_t m, int32_t n, int32_t k) { return SetOrgShape(m, n, k, k); }
    int32_t SetOrgShape(int32_t m, int32_t n, int32_t ka, int32_t kb)
    {
        tiling_.M = m;
        tiling_.N = n;
        tiling_.Ka = ka;
        tiling_.Kb = kb;
        return 0;
    }
    int32_t EnableBias(bool hasBias = false)
    {
        tiling_.isBias = hasBias;
        return 0;
    }
    int32_t SetBias(bool hasBias = false) { return EnableBias(hasBias); }
    int32_t SetFixSplit(int32_t m = -1, int32_t n = -1, int32_t k = -1)
    {
        if ((m > 0 && m % kUnit) || (n > 0 && n % kUnit)) return -1;
        fixed_[0] = m;
        fixed_[1] = n;
        fixed_[2] = k;
        return 0;
    }
    int32_t SetSplitRange(int32_t m = -1, int32_t n = -1, int32_t k = -1, int32_t = -1, int32_t = -1, int32_t = -1)
    {
        largest_[0] = m;
        largest_[1] = n;
        largest_[2] = k;
        return 0;
    }
    int32_t SetBufferSpace(int32_t l1 = -1, int32_t l0c = -1, int32_t ub = -1, int32_t = -1)
    {
        if (l1 >= 0) l1_ = l1;
        if (l0c >= 0) l0c_ = l0c;
        if (ub >= 0) ub_ = ub;
        return 0;
    }
    int32_t SetTraverse(MatrixTraverse order)
    {
        tiling_.iterateOrder = order == MatrixTraverse::FIRSTN;
        return 0;
    }
    void SetMatmulConfigParams(const MatmulConfigParams& params)
    {
        if (params.traverse != MatrixTraverse::NOSET) SetTraverse(params.traverse);
    }
    void SetMatmulConfigParams(int32_t type = 1, bool cachesUb = false,
                               ScheduleType schedule = ScheduleType::INNER_PRODUCT,
                               MatrixTraverse order = MatrixTraverse::NOSET, bool = false)
    {
        SetMatmulConfigParams({type, cachesUb, schedule, order});
    }
    int32_t SetALayout(int32_t b, int32_t s, int32_t n, int32_t g, int32_t d)
    {
        return SetLayout(&tiling_.ALayoutInfoB, {b, s, n, g, d});
    }
    int32_t SetBLayout(int32_t b, int32_t s, int32_t n, int32_t g, int32_t d)
    {
        return SetLayout(&tiling_.BLayoutInfoB, {b, s, n, g, d});
    }
    int32_t SetCLayout(int32_t b, int32_t s, int32_t n, int32_t g, int32_t d)
    {
        return SetLayout(&tiling_.CLayoutInfoB, {b, s, n, g, d});
    }
    int32_t SetBatchInfoForNormal(int32_t ofA, int32_t ofB, int32_t m, int32_t n, int32_t k)
    {
        SetALayout(ofA, m, 1, 1, k);
        SetBLayout(ofB, n, 1, 1, k);
        return SetCLayout(std::max(ofA, ofB), m, 1, 1, n);
    }
    int32_t SetBatchNum(int32_t count)
    {
        tiling_.BatchNum = count;
        return 0;
    }
    int32_t GetBaseM() const { return tiling_.baseM; }
    int32_t GetBaseN() const { return tiling_.baseN; }
    int32_t GetBaseK() const { return tiling_.baseK; }

    int64_t GetTiling(AscendC::tiling::TCubeTiling& tiling)
    {
        if (!Divide() || !ChooseBase()) return -1;
        tiling = tiling_;
        return 0;
    }
    int64_t GetTiling(optiling::TCubeTiling& tiling)
    {
        AscendC::tiling::TCubeTiling plain;
        if (GetTiling(plain) != 0) return -1;
        tiling.LoadFrom(&plain);
        return 0;
    }

protected:
    static constexpr int32_t kUnit = 16, kLeastShare = 128, kL0Bits = 8 * 64 << 10;

    static int32_t UnitsFor(int64_t count, int64_t unit) { return sim::UnitsFor(count, unit); }
    static int32_t BitsOf(DataType type)
    {
        using D = DataType;
        if (type == D::DT_INT4 || type == D::DT_FLOAT4_E2M1 || type == D::DT_FLOAT4_E1M2) return 4;
        if (type == D::DT_FLOAT || type == D::DT_INT32) return 32;
        return type == D::DT_FLOAT16 || type == D::DT_BF16 || type == D::DT_BFLOAT16 ? 16 : 8;
    }
    static int32_t SetLayout(int32_t* fields, std::initializer_list<int32_t> values)
    {
        std::copy(values.begin(), values.end(), fields);
        return 0;
    }

    // The shares that leave the busiest core the least to compute and to load. Even ones are preferred.
    // A tie divides the rows, or with a fixed block the columns, as the vendor's examples take for granted.
    bool Divide()
    {
        const int32_t whole[] = {tiling_.M, tiling_.N, tiling_.Ka};
        for (int axis = 0; axis < 3; ++axis) shape_[axis] = shape_[axis] > 0 ? shape_[axis] : whole[axis];
        const auto [m, n, k] = shape_;
        if (m <= 0 || n <= 0 || k <= 0 || cores_ <= 0) return false;
        if (tiling_.M <= 0) SetOrgShape(m, n, k);
        const auto share = [&](int axis, int32_t parts) {
            const int32_t unit = std::max({fixed_[axis], aligned_[axis], 8 * 32 / std::min(bitsA_, bitsB_), kUnit});
            if (single_[axis] > 0) return single_[axis];
            int32_t least = fixed_[axis] > 0 ? 0 : std::min(kLeastShare, shape_[axis]);
            if (isWhole_[axis]) least = shape_[axis];
            const int32_t length =
                std::clamp(UnitsFor(UnitsFor(shape_[axis], parts), unit) * unit, least, shape_[axis]);
            return longest_[axis] > 0 ? std::min(length, longest_[axis]) : length;
        };
        const int32_t cores = tiling_.BatchNum > 0 ? 1 : cores_;
        const double loadCost = fixed_[0] > 0 && fixed_[1] > 0 ? 0 : 64;  // a fixed block loads the same in any share
        double least = 0;
        for (int32_t deep = 1; deep <= (splitsTerms_ ? cores : 1); ++deep) {
            for (int32_t down = 1; down <= cores / deep; ++down) {
                const int32_t rows = share(0, down), columns = share(1, cores / deep / down), terms = share(2, deep);
                const int32_t used = UnitsFor(m, rows) * UnitsFor(n, columns) * UnitsFor(k, terms);
                const bool isEven = m % rows + n % columns + k % terms == 0;
                const double cost = (isEven ? 1 : 2) * UnitsFor(used, cores) * double(terms) *
                                    (double(rows) * columns + loadCost * (rows + columns));
                if (least > 0 && (cost > least || (cost == least && !loadCost))) continue;
                least = cost;
                tiling_.usedCoreNum = std::min(used, cores_);
                tiling_.singleCoreM = rows;
                tiling_.singleCoreN = columns;
                tiling_.singleCoreK = terms;
            }
        }
        return true;
    }

    bool ChooseBase()
    {
        AscendC::tiling::TCubeTiling& t = tiling_;
        const auto length = [&](int axis, int32_t single, int64_t most, int32_t unit) {
            if (fixed_[axis] > 0) return fixed_[axis];
            if (largest_[axis] > 0) most = std::min<int64_t>(most, largest_[axis]);
            return int32_t(std::min<int64_t>(UnitsFor(single, unit), std::max<int64_t>(most / unit, 1)) * unit);
        };
        const int32_t sums = l0c_ / sizeof(float), unit = std::max({termUnit_, 8 * 32 / std::min(bitsA_, bitsB_)});
        t.baseM = length(0, t.singleCoreM, std::min(128, sums / std::max(fixed_[1], kUnit)), kUnit);
        t.baseN = length(1, t.singleCoreN, std::min(256, sums / t.baseM), kUnit);
        const int32_t bitsOfATerm = std::max(t.baseM * bitsA_, t.baseN * bitsB_);
        t.baseK = length(2, t.singleCoreK, kL0Bits / 2 / bitsOfATerm, unit);
        const int64_t bytesOfAStep = int64_t(t.baseK) * (t.baseM * bitsA_ + t.baseN * bitsB_) / 8;
        if (t.baseM * t.baseN > sums || t.baseK * bitsOfATerm > kL0Bits || bytesOfAStep > int64_t(l1_)) return false;
        t.stepM = t.stepN = 1;
        t.stepKa = t.stepKb =
            std::clamp<int64_t>(l1_ / 2 / bytesOfAStep, 1, std::min(UnitsFor(t.singleCoreK, t.baseK), 4));
        t.depthA1 = t.depthB1 = t.stepKa * (2 * t.stepKa * bytesOfAStep <= int64_t(l1_) ? 2 : 1);
        t.dbL0A = t.dbL0B = 2 * t.baseK * bitsOfATerm <= kL0Bits ? 2 : 1;
        t.dbL0C = 2 * t.baseM * t.baseN <= sums ? 2 : 1;
        t.shareL1Size = t.depthA1 * bytesOfAStep;
        t.shareL0CSize = t.baseM * t.baseN * sizeof(float);
        t.batchM = t.batchN = t.singleBatchM = t.singleBatchN = 1;
        return true;
    }

    AscendC::tiling::TCubeTiling tiling_;
    uint64_t l1_ = (512 << 10) - 256, l0c_ = 128 << 10, ub_ = (192 << 10) - 256;  // the 910B's, as the vendor's default
    int32_t shape_[3] = {}, single_[3] = {}, longest_[3] = {}, aligned_[3] = {}, fixed_[3] = {}, largest_[3] = {};
    int32_t bitsA_ = 32, bitsB_ = 32, termUnit_ = kUnit, cores_ = 1;
    bool splitsTerms_ = false, isWhole_[3] = {};  // a factor that lies in L1 is not divided
};

struct MatmulApiTiling : MatmulApiTilingBase {
    using MatmulApiTilingBase::MatmulApiTilingBase;
};

struct BatchMatmulTiling : MatmulApiTilingBase {
    using MatmulApiTilingBase::MatmulApiTilingBase;
};

struct MultiCoreMatmulTiling : MatmulApiTilingBase {
    using MatmulApiTilingBase::MatmulApiTilingBase;

    int32_t SetDim(int32_t cores)
    {
        cores_ = cores;
        return 0;
    }
    int32_t SetSingleShape(int32_t m = -1, int32_t n = -1, int32_t k = -1) { return SetLayout(single_, {m, n, k}); }
    int32_t SetSingleRange(int32_t m = -1, int32_t n = -1, int32_t k = -1, int32_t = -1, int32_t = -1, int32_t = -1)
    {
        return SetLayout(longest_, {m, n, k});
    }
    int32_t SetAlignSplit(int32_t m, int32_t n, int32_t k) { return SetLayout(aligned_, {m, n, k}); }
    void EnableMultiCoreSplitK(bool splits) { splitsTerms_ = splits; }
    void SetSplitK(bool splits) { EnableMultiCoreSplitK(splits); }
    int32_t GetSingleShape(int32_t& m, int32_t& n, int32_t& k) const
    {
        m = tiling_.singleCoreM;
        n = tiling_.singleCoreN;
        k = tiling_.singleCoreK;
        return 0;
    }
    int32_t GetCoreNum(int32_t& cores, int32_t& down, int32_t& across) const
    {
        if (tiling_.usedCoreNum <= 0) return -1;
        cores = tiling_.usedCoreNum;
        down = UnitsFor(shape_[0], tiling_.singleCoreM);
        across = UnitsFor(shape_[1], tiling_.singleCoreN);
        return 0;
    }
};
}  // namespace matmul_tiling
