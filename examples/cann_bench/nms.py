"""Non-maximum suppression. A loop in Python cannot be traced if it looks at elements, but ow.loop can."""

import numpy as np

import opwright as ow


@ow.operator
def nms(boxes, scores, *, iou_threshold: float):
    """The indices of the boxes that no better one overlaps by more than the threshold, the best first."""
    order = ow.argsort(scores, descending=True)
    corners = boxes[order]
    left, top, right, bottom = corners.T[0], corners.T[1], corners.T[2], corners.T[3]
    areas = (right - left) * (bottom - top)

    def visit(is_dropped, place):
        width = np.minimum(right, right[place]) - np.maximum(left, left[place])
        height = np.minimum(bottom, bottom[place]) - np.maximum(top, top[place])
        shared = np.maximum(width, 0) * np.maximum(height, 0)
        overlaps = ~(shared / (areas[place] + areas - shared + 1e-6) <= iou_threshold)
        is_kept = ~is_dropped[place]
        return is_dropped | (overlaps & is_kept), is_kept

    _, is_kept = ow.loop(visit, np.zeros_like(order, dtype=bool), ow.arange(order.size))
    return order[is_kept]
