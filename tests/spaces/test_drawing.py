import pytest

from nmt_nas.spaces.drawing import draw
from nmt_nas.spaces.paper_spaces import StackSpace, TreeSpace


@pytest.mark.parametrize("dpi", [72, 150])
def test_arrows_run_from_frame_to_frame_at_any_resolution(dpi):
    diagram = StackSpace().diagram("sigmoid,sigmoid,sigmoid,add,linear")
    figure = draw(diagram)
    figure.set_dpi(dpi)
    figure.draw_without_rendering()
    texts = figure.axes[0].texts
    frames = [text.get_bbox_patch().get_window_extent() for text in texts[: len(diagram)]]
    edges = [(source, index) for index, box in enumerate(diagram) for source in box.inputs]
    for (source, target), arrow in zip(edges, texts[len(diagram) :], strict=True):
        span = arrow.arrow_patch.get_window_extent()
        expected = (frames[source].y1, frames[target].y0)
        assert (span.y0, span.y1) == pytest.approx(expected, abs=dpi / 20)


def test_the_old_state_stands_beside_the_node_that_it_joins():
    diagram = TreeSpace().diagram("nascell")
    (state,) = (index for index, box in enumerate(diagram) if box.label == "c")
    (join,) = (box for box in diagram if state in box.inputs)
    first, second = (diagram[index] for index in join.inputs)
    assert (abs(first.column - second.column), first.row) == (1, second.row)
