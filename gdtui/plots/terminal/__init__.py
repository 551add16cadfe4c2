"""Terminal drawing primitives: cells, styles, glyphs, axes, the canvas and its rasterizers."""
