"""--image_file, which every binary's `describe` takes."""

import dataclasses

from nmt_nas.settings import Config, Values, setting
from nmt_nas.spaces.diagram import Diagram


@dataclasses.dataclass(frozen=True)
class PictureFlags(Config):
    """Picture"""

    image_file: str = setting("", "Also draw the architecture, as a .png, .svg or .pdf.")


def draw_if_asked(values: Values, diagram: Diagram) -> None:
    if image_file := PictureFlags.from_values(values).image_file:
        from nmt_nas.spaces.drawing import save

        save(diagram, image_file)
