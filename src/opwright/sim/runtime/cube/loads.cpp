// LoadData: fractals as they are, transposed, or cut from the windows of an image.
#include "opwright/cube/loads.h"

#include "matrices.h"

namespace sim {
namespace {
// Checks and logs a load. The result is whether anything is to be moved.
bool Begin(const Instruction& load, const Address& to, const Address& from, int64_t fractals)
{
    RequireIn(load, "source", from, {Space::L1}, kBlock);
    if (from.isLocal)
        RequireIn(load, "destination", to, {Space::L0A, Space::L0B}, kFractal);
    else if (IsArchitecture2201() && SpaceOf(to.local) != Space::L1)
        RequireIn(load, "destination", to, {Space::L0A, Space::L0B, Space::L1}, kFractal);
    else
        RequireIn(load, "destination", to, {Space::L1}, kBlock);
    if (IsIdle(load, to.local)) return false;
    Logged& entry = EntryOf(load);
    entry.bytes = fractals * kFractal;
    entry.width = int(SpaceOf(to.local));
    entry.rows = !from.isLocal;
    if (machine.timingOnly && fractals) Read(load, from, 1);
    return fractals && !machine.timingOnly;
}

// The image lies in planes of one block of channels each. With fewer channels than that, it is one narrower plane.
Matrix Cut(const Instruction& load, const Address& from, const Windows& windows, int64_t firstRow, int64_t firstColumn)
{
    const ImageSettings& image = Settings().cube.image;
    const int64_t perBlock = from.type.PerBlock(), taps = windows.height * windows.width;
    const int64_t perPixel = std::min(windows.channels, perBlock), pixel = from.type.BytesOf(perPixel);
    const int64_t reach = (windows.width - 1) * windows.dilationAcross + 1;
    const int64_t across = std::max<int64_t>(
        (image.left + image.width + image.right - reach) / std::max<int64_t>(windows.strideAcross, 1) + 1, 1);
    Matrix matrix(from.type, RoundUp(windows.rows, kFractalRows),
                  RoundUp(windows.columns, std::max(perBlock, kFractalRows)));
    Bytes padding(pixel);
    for (int64_t byte = 0; byte < pixel; ++byte) padding.data[byte] = image.padding >> byte % from.type.BytesOf(1) * 8;
    const int64_t strips = std::min(UnitsFor(windows.columns, perPixel),
                                    UnitsFor(windows.channels, perPixel) * taps - firstColumn / perPixel);
    for (int64_t strip = 0; strip < strips; ++strip) {
        const int64_t place = firstColumn / perPixel + strip, plane = place / taps;
        for (int64_t row = 0, run = 1; row < windows.rows; row += run) {
            const int64_t window = firstRow + row;
            const int64_t y =
                window / across * windows.strideDown + place % taps / windows.width * windows.dilationDown - image.top;
            const int64_t x =
                window % across * windows.strideAcross + place % windows.width * windows.dilationAcross - image.left;
            const bool isInside = y >= 0 && y < image.height && x >= 0 && x < image.width;
            const bool isDense = isInside && windows.strideAcross == 1 && !image.boundary;
            run = isDense ? std::min({windows.rows - row, across - window % across, image.width - x}) : 1;
            int64_t offset = ((plane * image.height + y) * image.width + x) * pixel;
            if (image.boundary) offset = (from.local.address + offset) % image.boundary - from.local.address;
            matrix.SetStrip(row, strip * pixel, pixel, isInside ? Read(load, from + offset, run * pixel) : padding);
        }
    }
    const int64_t filled = RoundUp(strips * pixel, kBlock);  // zeros complete a block of narrow pixels
    if (windows.rows < matrix.rows || filled < matrix.pitch)
        matrix.TaintFrom(windows.rows, filled, load.Garbage("leaves the rest of its last fractals undefined"));
    return matrix;
}

// The matrices that Cut gives for all the repeats along the windows' elements, side by side.
Matrix CutRepeatedly(const Instruction& load, const Address& from, const Windows& windows)
{
    const ImageSettings& image = Settings().cube.image;
    const int64_t columns = image.repeats * windows.columns, width = from.type.BytesOf(windows.columns);
    Matrix all(from.type, RoundUp(windows.rows, kFractalRows), RoundUp(columns, kFractalRows));
    for (int64_t repeat = 0; repeat < image.repeats; ++repeat) {
        const int64_t first = windows.firstColumn + repeat * image.repeatStride * from.type.PerBlock();
        all.SetStrip(0, repeat * width, width,
                     Cut(load, from, windows, windows.firstRow, first).Strip(0, all.rows, 0, width));
    }
    if (columns < all.columns)
        all.TaintFrom(all.rows, image.repeats * width, load.Garbage("leaves the rest of its last fractals undefined"));
    return all;
}

// The fractals from one block column of the destination to the next. The result has `down` fractals in each.
int64_t DestinationStride(const Windows& windows, int64_t down)
{
    const int64_t given = Settings().cube.image.destinationStride;
    if (windows.usesStride) return given;
    if (IsArchitecture2201()) return down;
    // The vendor's plain LoadData ORs this length into the register that holds the repeats.
    return given | UnitsFor(windows.transposes ? windows.columns : windows.rows, kFractalRows);
}
}  // namespace

void LoadFractals(const Address& to, const Address& from, const Grid& grid, bool eachAlone, Site site)
{
    const Instruction load("LoadData", from.isLocal ? Pipe::MTE1 : Pipe::MTE2, site);
    if (!eachAlone) load.Takes("LoadData2DParamsV2");
    if (!Begin(load, to, from, grid.rows * grid.columns)) return;
    const int64_t perBlock = from.type.PerBlock();
    const int64_t side = std::max(perBlock, kFractalRows);
    const bool isSquare = grid.rows * kFractalRows % side == 0 && grid.columns * perBlock % side == 0;
    if (grid.transposes && (!from.isLocal || (eachAlone ? from.type.bits != 16 : !isSquare)))
        Fail("bad-parameter", site, "LoadData cannot transpose these fractals of %s. It takes squares from L1",
             from.type.name);
    if (from.isLocal)
        load.Require(std::max(grid.rows, grid.columns) <= 255, "a step", std::max(grid.rows, grid.columns),
                     "at most 255");
    const Address start = from + grid.first * kFractal;
    Matrix matrix = ReadFractals(load, start, grid.rows * kFractalRows, grid.columns * perBlock, 1, grid.sourceStride);
    if (grid.transposes) matrix = matrix.Transposed();
    if (grid.transposes && eachAlone)
        WriteFractals(load, to, matrix, grid.destinationStride, 0);
    else
        WriteStrips(load, to, matrix, kBlock, grid.destinationStride * kFractal);
}

void LoadScales(const Address& beside, const Address& from, const Grid& blocks, Site site)
{
    const Instruction load("LoadData", Pipe::MTE1, site);
    RequireIn(load, "scales", from, {Space::L1}, kBlock);
    if (IsIdle(load, beside.local)) return;
    EntryOf(load).bytes = blocks.rows * blocks.columns * kBlock;
    EntryOf(load).width = int(SpaceOf(beside.local));
    if (machine.timingOnly) return;
    const Matrix scales = ReadRows(load, from + blocks.first * kBlock, blocks.rows, blocks.columns * kBlock,
                                   blocks.sourceStride * kBlock);
    WriteRows(load, ScalesBeside(beside, site), scales, blocks.destinationStride * kBlock);
}

void LoadSquares(const Address& to, const Address& from, const Squares& squares, Site site)
{
    const Instruction load("LoadDataWithTranspose", Pipe::MTE1, site);
    const int64_t side = std::max(from.type.PerBlock(), kFractalRows);
    if (!IsArchitecture2201()) RequireIn(load, "destination", to, {Space::L0B}, kFractal);
    if (!Begin(load, to, from, squares.count * from.type.BytesOf(side * side) / kFractal)) return;
    for (int64_t square = 0; square < squares.count; ++square) {
        const Address source = from + (squares.first + square * squares.sourceStride) * kFractal;
        WriteFractals(load, to + square * squares.destinationStride * kFractal,
                      ReadFractals(load, source, side, side, squares.sourceStep, squares.sourceStep).Transposed(),
                      squares.destinationStep, squares.destinationStep);
    }
}

void LoadWindows(const Address& to, const Address& from, const Windows& windows, Site site)
{
    const Instruction load("LoadData", Pipe::MTE1, site);
    const ImageSettings& image = Settings().cube.image;
    const int64_t perBlock = from.type.PerBlock();
    const bool isRight = SpaceOf(to.local) == Space::L0B, transposes = windows.transposes || isRight;
    const auto [rows, columns] =
        transposes ? std::pair(windows.columns, windows.rows) : std::pair(windows.rows, windows.columns);
    // In L0A, a transposed matrix of 32 bits has whole squares.
    const int64_t down = UnitsFor(rows, kFractalRows);
    const int64_t across =
        UnitsFor(transposes && !isRight && IsArchitecture2201() ? RoundUp(columns, kFractalRows) : columns, perBlock);
    const bool isEmpty = !(image.height * image.width * windows.channels * windows.width * windows.height);
    if (!Begin(load, to, from, isEmpty ? 0 : image.repeats * down * across)) return;
    if (windows.channels % perBlock && perBlock % windows.channels)
        Fail("unsupported", site,
             "LoadData has channelSize = %lld, and a part of a block of channels is modelled only by itself",
             (long long)windows.channels);
    load.Require(windows.firstColumn % perBlock == 0, "kStartPt", windows.firstColumn, "a whole number of blocks");
    load.Require(!transposes || from.type.bits >= 16 || !IsArchitecture2201(), "the bits of an element", from.type.bits,
                 "16 or 32 to transpose");
    const bool isByRow = !isRight && IsArchitecture2201();
    const int64_t stride = DestinationStride(windows, down);
    // On the 950, a block of 32-bit elements becomes half the lines of a fractal, and the next repeat has the rest.
    if (!IsArchitecture2201() && transposes && image.repeatsAlongWidth && windows.columns % kFractalRows) {
        const Matrix matrix = CutRepeatedly(load, from, windows).Transposed();
        return WriteFractals(load, to, matrix.Part(0, matrix.rows, 0, across * perBlock), 1, stride);
    }
    for (int64_t repeat = 0; repeat < image.repeats; ++repeat) {
        const int64_t moved = repeat * image.repeatStride;
        Matrix matrix =
            Cut(load, from, windows, windows.firstRow + (image.repeatsAlongWidth ? 0 : moved * kFractalRows),
                windows.firstColumn + (image.repeatsAlongWidth ? moved * perBlock : 0));
        matrix = (transposes ? matrix.Transposed() : matrix).Part(0, down * kFractalRows, 0, across * perBlock);
        int64_t step = down * across;
        if (!IsArchitecture2201()) step = image.repeatsAlongWidth == transposes ? down : across * stride;
        WriteFractals(load, to + repeat * step * kFractal, matrix, isByRow ? across : 1, isByRow ? 1 : stride);
    }
}
}  // namespace sim
