// The tiling data that goes from a high-level function's host part to its call. Host and kernel share these lists.
// A call here reads only the fields that give its shape.
#pragma once

#include <cstdint>

// clang-format off
#define SIM_SOFTMAX_FIELDS(U, F) \
    U(srcM) U(srcK) U(srcSize) U(outMaxM) U(outMaxK) U(outMaxSize) U(splitM) U(splitK) U(splitSize) U(reduceM) \
    U(reduceK) U(reduceSize) U(rangeM) U(tailM) U(tailSplitSize) U(tailReduceSize)
#define SIM_NORM_SHAPE_FIELDS(U) U(bLength) U(sLength) U(hLength) U(originalHLength)
#define SIM_NORM_LOOP_FIELDS(U) \
    U(varianceTmpTensorPos) U(varianceTmpTensorSize) U(tmpBufSize) U(oneTmpSize) U(firstTmpStartPos) \
    U(secondTmpStartPos) U(thirdTmpStartPos) U(loopRound) U(inputRoundSize) U(inputTailSize) U(inputTailPos) \
    U(meanVarRoundSize) U(meanVarTailSize) U(meanVarTailPos)
#define SIM_LAYER_NORM_FIELDS(U, F) \
    SIM_NORM_SHAPE_FIELDS(U) U(inputXSize) U(meanVarSize) U(numberOfTmpBuf) U(meanTmpTensorPos) U(meanTmpTensorSize) \
    SIM_NORM_LOOP_FIELDS(U) U(bshCurLength) U(bsCurLength) F(float, lastDimValueBack)
#define SIM_SEPARATE_NORM_FIELDS(U, F) \
    U(aLength) U(rLength) U(halfAddRepeatTimes) U(rHeadLength) F(float, k2Rec) F(float, k2RRec) U(inputXSize) \
    U(meanVarSize) U(numberOfTmpBuf) SIM_NORM_LOOP_FIELDS(U) U(arCurLength) U(aCurLength) F(float, rValueBack)
#define SIM_RMS_NORM_FIELDS(U, F) \
    SIM_NORM_SHAPE_FIELDS(U) F(float, reciprocalOfHLength) U(mainBshLength) U(mainBsLength) U(mainBsLengthAlign) \
    U(loopRound) U(inputTailPos) U(tailBshLength) U(tailBsLength)
#define SIM_NORM_GRAD_FIELDS(U, F) \
    U(stackBufferSize) SIM_NORM_SHAPE_FIELDS(U) U(oneCalSize) U(nohCalSize) U(loopNum) U(tailSize) U(nohTailSize) \
    U(tmpTensorBSHPos) U(tmpTensorBSHSize) U(pdVarTensorPos) U(pdVarTensorSize) U(pdMeanTensorPos) \
    U(pdMeanTensorSize) U(x1TensorPos) U(x1TensorSize) U(x2TensorPos) U(x2TensorSize) U(x3TensorPos) U(x3TensorSize) \
    U(tmpTensorPos) U(tmpTensorSize) U(tmpTensor1Pos) U(tmpTensor1Size) U(tmpTensor2Pos) U(tmpTensor2Size) \
    U(lastDimValueBack) U(lastDimValueBackMulTwo)
#define SIM_NORM_GRAD_BETA_FIELDS(U, F) \
    U(stackBufferSize) SIM_NORM_SHAPE_FIELDS(U) U(bshLength) U(bsLength) U(oneCalSize) U(numberOfTmpBuf) U(loopRound) \
    U(inputTailSize) U(inputTailPos) U(bsTailSize) U(bshCurLength) U(bsCurLength) U(gammaTempTensorPos) \
    U(betaTempTensorPos) U(inputDyTmpTensorPos) U(resForGammaTmpTensorPos) U(reserved)
#define SIM_TOP_K_FIELDS(U, F) \
    U(tmpLocalSize) U(allDataSize) U(innerDataSize) U(sortRepeat) U(mrgSortRepeat) U(kAlignFourBytes) \
    U(kAlignTwoBytes) U(maskOffset) U(maskVreducev2FourBytes) U(maskVreducev2TwoBytes) U(mrgSortSrc1offset) \
    U(mrgSortSrc2offset) U(mrgSortSrc3offset) U(mrgSortTwoQueueSrc1Offset) U(mrgFourQueueTailPara1) \
    U(mrgFourQueueTailPara2) U(srcIndexOffset) U(copyUbToUbBlockCount) U(topkMrgSrc1MaskSizeOffset) \
    U(topkNSmallSrcIndexOffset) U(vreduceValMask0) U(vreduceValMask1) U(vreduceIdxMask0) U(vreduceIdxMask1) \
    F(uint16_t, vreducehalfValMask0) F(uint16_t, vreducehalfValMask1) F(uint16_t, vreducehalfValMask2) \
    F(uint16_t, vreducehalfValMask3) F(uint16_t, vreducehalfValMask4) F(uint16_t, vreducehalfValMask5) \
    F(uint16_t, vreducehalfValMask6) F(uint16_t, vreducehalfValMask7)
#define SIM_PAD_BUFFER_FIELDS(U) \
    U(tmpBuffer1BlockNum) U(tmpBuffer1RowNum) U(tmpBuffer2Offset) U(widthTiling) U(widthFractal) U(widthFractalTail)
#define SIM_PAD_FIELDS(U, F) \
    U(srcHeight) U(srcWidth) U(srcOriWidth) U(widthWithoutLastBlock) U(blocksPerRow) U(heightTiling) U(heightFractal) \
    U(heightFractalTail) U(mainLoopOffset) U(tailBlockOffset) SIM_PAD_BUFFER_FIELDS(U) U(widthFractalTailAlingned) \
    U(brcbTiling) U(brcbFractal) U(brcbFractalTail) U(maxRepeatTimes) U(brcbTilingRepeatTimes) \
    U(brcbTilingRepeatTimesTail) U(brcbFractalTailRepeatTimes) U(brcbFractalTailRepeatTimesTail) U(reserved)
#define SIM_UNPAD_FIELDS(U, F) U(srcHeight) U(srcWidth) SIM_PAD_BUFFER_FIELDS(U)
#define SIM_CUBE_FIELDS(U, F) \
    F(int32_t, usedCoreNum) F(int32_t, M) F(int32_t, N) F(int32_t, Ka) F(int32_t, Kb) F(int32_t, singleCoreM) \
    F(int32_t, singleCoreN) F(int32_t, singleCoreK) F(int32_t, baseM) F(int32_t, baseN) F(int32_t, baseK) \
    F(int32_t, depthA1) F(int32_t, depthB1) F(int32_t, stepM) F(int32_t, stepN) F(int32_t, isBias) \
    F(int32_t, transLength) F(int32_t, iterateOrder) F(int32_t, shareMode) F(int32_t, shareL1Size) \
    F(int32_t, shareL0CSize) F(int32_t, shareUbSize) F(int32_t, batchM) F(int32_t, batchN) F(int32_t, singleBatchM) \
    F(int32_t, singleBatchN) F(int32_t, stepKa) F(int32_t, stepKb) F(int32_t, depthAL1CacheUB) \
    F(int32_t, depthBL1CacheUB) F(int32_t, dbL0A) F(int32_t, dbL0B) F(int32_t, dbL0C) F(int32_t, ALayoutInfoB) \
    F(int32_t, ALayoutInfoS) F(int32_t, ALayoutInfoN) F(int32_t, ALayoutInfoG) F(int32_t, ALayoutInfoD) \
    F(int32_t, BLayoutInfoB) F(int32_t, BLayoutInfoS) F(int32_t, BLayoutInfoN) F(int32_t, BLayoutInfoG) \
    F(int32_t, BLayoutInfoD) F(int32_t, CLayoutInfoB) F(int32_t, CLayoutInfoS1) F(int32_t, CLayoutInfoN) \
    F(int32_t, CLayoutInfoG) F(int32_t, CLayoutInfoS2) F(int32_t, BatchNum) F(int32_t, mxTypePara)

#define SIM_TILING_STRUCTS(X) \
    X(TCubeTiling, SIM_CUBE_FIELDS) \
    X(SoftMaxTiling, SIM_SOFTMAX_FIELDS) X(LogSoftMaxTiling, SIM_SOFTMAX_FIELDS) \
    X(LayerNormTiling, SIM_LAYER_NORM_FIELDS) X(DeepNormTiling, SIM_LAYER_NORM_FIELDS) \
    X(LayerNormSeparateTiling, SIM_SEPARATE_NORM_FIELDS) X(RmsNormTiling, SIM_RMS_NORM_FIELDS) \
    X(LayerNormGradTiling, SIM_NORM_GRAD_FIELDS) X(LayerNormGradBetaTiling, SIM_NORM_GRAD_BETA_FIELDS) \
    X(TopkTiling, SIM_TOP_K_FIELDS) X(PadTiling, SIM_PAD_FIELDS) X(UnPadTiling, SIM_UNPAD_FIELDS)
// clang-format on

#define SIM_PLAIN_FIELD(Type, name) Type name = 0;
#define SIM_PLAIN_WORD(name) SIM_PLAIN_FIELD(uint32_t, name)
#define SIM_PLAIN_STRUCT(Name, FIELDS)          \
    struct alignas(8) Name {                    \
        FIELDS(SIM_PLAIN_WORD, SIM_PLAIN_FIELD) \
    };

#define SIM_USING_STRUCT(Name, FIELDS) using AscendC::tiling::Name;

namespace AscendC::tiling {
SIM_TILING_STRUCTS(SIM_PLAIN_STRUCT)
}
