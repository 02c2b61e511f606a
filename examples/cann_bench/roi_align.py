"""Pools each box of a feature map to one size. The golden loops over chunks of boxes, which would fix the shapes."""

import numpy as np

import opwright as ow


def neighbours(start, stop, bins, length, sampling_ratio, aligned):
    """Along one axis, by box, bin and sample: both neighbours with their weights, and which samples count."""
    start, extent = start[:, None, None], (stop - start)[:, None, None]
    step = (extent if aligned else np.maximum(extent, 1)) / bins
    count = most = sampling_ratio
    if sampling_ratio <= 0:  # as many as a bin is long. The lookup refuses a box of over twice the image's size.
        most = 2 * length // bins + 1
        count = ow.arange(most + 1).astype(ow.float32)[np.maximum(np.ceil(step), 0).astype(ow.int32)]
    samples = ow.arange(most).astype(ow.float32)
    place = start + ow.arange(bins).astype(ow.float32)[:, None] * step + (samples + 0.5) * (step / count)
    place = np.maximum(place, 0)
    low = np.minimum(place.astype(ow.int32), length - 1)
    share = place - low.astype(ow.float32)
    pairs = (low, 1 - share), (np.minimum(low + 1, length - 1), share)
    return pairs, (samples < count) & np.ones_like(place, dtype=bool), count


@ow.operator
def roi_align(
    x,
    boxes,
    *,
    outputHeight: ow.Static[int],
    outputWidth: ow.Static[int],
    spatial_scale: float,
    sampling_ratio: ow.Static[int] = -1,
    aligned: bool = False,
):
    """The mean of bilinear samples in each bin. A box is its image's index, then left, top, right and bottom."""
    corners = boxes.astype(ow.float32) * spatial_scale - (0.5 if aligned else 0)
    _, channels, height, width = x.shape
    rows, in_rows, down = neighbours(corners[:, 2], corners[:, 4], outputHeight, height, sampling_ratio, aligned)
    columns, in_columns, across = neighbours(corners[:, 1], corners[:, 3], outputWidth, width, sampling_ratio, aligned)

    # The axes are box, channel, row of bins, column of bins, row of samples and column of samples.
    by_row, by_column = np.s_[:, None, :, None, :, None], np.s_[:, None, None, :, None, :]
    image = boxes[:, 0].astype(ow.int32)[:, None, None, None, None, None]
    channel = ow.arange(channels)[:, None, None, None, None]
    values = sum(
        row_weight[by_row] * column_weight[by_column] * x[image, channel, row[by_row], column[by_column]]
        for row, row_weight in rows
        for column, column_weight in columns
    )
    total = np.where(in_rows[by_row] & in_columns[by_column], values, 0).sum((-2, -1))
    count = down * across if sampling_ratio > 0 else np.maximum(down * across, 1)[:, None]
    return (total / count).astype(x.dtype)
