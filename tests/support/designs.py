"""A Hypothesis strategy for alignments."""

from hypothesis import strategies as st

from twins import make_alignment


@st.composite
def alignments(draw, gauge):
    radii = st.none() | st.builds(lambda size, side: size * side, st.floats(150, 20_000), st.sampled_from([1, -1]))
    plan, radius = [], draw(radii)
    for _ in range(draw(st.integers(1, 8))):
        first = radius if draw(st.booleans()) else draw(radii)
        radius = first if draw(st.booleans()) else draw(radii)
        shortest = 0.3 if first == radius else 10  # the whole cant in 10 m is ten times as steep as any ramp
        plan.append((draw(st.floats(shortest, 250)), first, radius))
    return make_alignment(
        plan,
        start=(draw(st.floats(-1e6, 3.3e7)), draw(st.floats(-1e6, 1e7))),
        direction=draw(st.floats(-10, 10)),
        pivot=draw(st.sampled_from(["centre", "low rail", None])),
        gradients=draw(st.lists(st.floats(-0.06, 0.06), min_size=2, max_size=6)),
        gauge=gauge,
    )
