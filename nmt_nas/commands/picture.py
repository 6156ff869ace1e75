"""--image_file, which every binary's `describe` takes."""

from nmt_nas.api.flags import PictureFlags
from nmt_nas.settings import Values
from nmt_nas.spaces.diagram import Diagram


def draw_if_asked(values: Values, diagram: Diagram) -> None:
    if image_file := PictureFlags.from_values(values).image_file:
        from nmt_nas.spaces.drawing import save  # Matplotlib is slow to import.

        save(diagram, image_file)
