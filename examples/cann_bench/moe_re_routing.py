"""Regroups the tokens of a mixture of experts, from the order of the ranks that sent them to that of the experts."""

import numpy as np

import opwright as ow


@ow.operator
def moe_re_routing(
    tokens, expert_token_num_per_rank, per_token_scales=None, *, expert_token_num_type: ow.Static[int] = 1, idx_type=0
):
    """The tokens, their scales and their old places in the new order, and how many tokens each expert has."""
    counts = expert_token_num_per_rank
    by_rank, by_expert = counts.ravel(), counts.T.ravel()
    old_starts = (np.cumsum(by_rank) - by_rank).reshape(counts.shape).T.ravel()
    new_ends, places = np.cumsum(by_expert), ow.arange(tokens.shape[0])
    group = np.searchsorted(new_ends, places, side="right")
    sources = places + (old_starts - (new_ends - by_expert))[group]

    scales = ow.zeros(tokens.shape[0], ow.float32) if per_token_scales is None else per_token_scales[sources]
    totals = counts.sum(0) if expert_token_num_type == 1 else np.zeros_like(counts[0])
    return tokens[sources], scales, sources.astype(ow.int32), totals
