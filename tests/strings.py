"""Hypothesis strategies for architecture strings."""

from hypothesis import strategies as st

PAPER_OPS = ["linear", "sigmoid", "tanh", "relu", "identity", "add", "mul"]
_CELL_OPS = [f"{c}_{a}" for c in ("add", "mul") for a in ("identity", "tanh", "sigmoid", "relu")]


@st.composite
def programs(draw, max_size=12, more_ops=()):
    words = [*PAPER_OPS, *more_ops, "add", "mul", "linear", *(f"copy{n}" for n in range(5))]
    ops = draw(st.lists(st.sampled_from(words), min_size=1, max_size=max_size))
    return ",".join([*ops, "sum"] if draw(st.booleans()) else ops)


@st.composite
def cells(draw):
    leaves = draw(st.sampled_from([2, 4, 8]))
    ops = [draw(st.sampled_from(_CELL_OPS)) for _ in range(2 * leaves)]
    return ",".join([*ops, *(str(draw(st.integers(0, 2 * leaves - 2))) for _ in range(2))])
