"""Encodes figure descriptions as the bytes of a PNG, SVG, PDF or GIF file."""

import io
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import matplotlib.style
import numpy as np
from PIL import Image

from gdtui.plots.description import Figure
from gdtui.plots.matplotlib.renderer import FigureRenderer

IMAGE_DPI, ANIMATION_DPI = 200, 80
SAVE_PARAMETERS = {
    "svg.fonttype": "none",  # text, and not outlines
    "svg.hashsalt": "gdtui",  # with no date either, the same run gives the same bytes
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
}
UNDATED_METADATA = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
_style_lock = threading.Lock()  # rcParams is global: overlapping contexts would restore each other's values


class Frame(NamedTuple):
    descriptions: Sequence[Figure]
    heading: Sequence[str]


def render_frame(frame: Frame, dpi: float = 100) -> FigureRenderer:
    renderer = FigureRenderer(len(frame.descriptions), len(frame.heading), dpi)
    renderer.draw_frame(*frame)
    return renderer


def encode_image(frame: Frame, file_format: str) -> bytes:
    output = io.BytesIO()
    with _use_default_style():
        figure = render_frame(frame).figure
        figure.savefig(output, format=file_format, dpi=IMAGE_DPI, metadata=UNDATED_METADATA.get(file_format))
    return output.getvalue()


def encode_animation(frames: Iterable[Frame], durations_ms: Sequence[int]) -> bytes:
    """Return a looping GIF. Each of `frames` is drawn before the next one is requested."""
    renderer, images = None, []
    with _use_default_style():
        for frame in frames:
            if renderer:
                renderer.draw_frame(*frame)
            else:
                renderer = render_frame(frame, ANIMATION_DPI)
            images.append(_quantize_image(renderer.rasterize_frame()))
    output = io.BytesIO()
    images[0].save(output, "GIF", save_all=True, append_images=images[1:], duration=list(durations_ms), loop=0)
    return output.getvalue()


def _quantize_image(image: Image.Image) -> Image.Image:
    """Reduce `image` to 255 colors, which leaves an index for the pixels that equal the previous frame's."""
    quantized = image.quantize(255, Image.Quantize.FASTOCTREE)
    palette = np.reshape(quantized.getpalette() or [], (-1, 3))
    palette[palette.min(axis=1) >= 252] = 255  # averaging with its neighbors tints the white background
    quantized.putpalette(palette.ravel().tolist())
    return quantized


@contextmanager
def _use_default_style() -> Iterator[None]:
    """Return a context in which the user's rcParams have no effect. It restores them on exit."""
    with _style_lock, matplotlib.style.context(["default", SAVE_PARAMETERS]):
        yield
