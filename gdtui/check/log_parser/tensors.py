"""Labels for PyTorch parameters, which are printed without their names."""

import re

from gdtui.check.log_parser.labels import NUMBER_PATTERN

PARAMETER_HEADING = "parameter containing:"
UNKNOWN_PARAMETER_LABEL = "unnamed:"
SCALED_SCALAR_PATTERN = re.compile(r"1\.0{1,9}(e[-+]\d\d) \* {1,40}(-?\d{1,9}\.\d{1,9})(?=\))")  # PyTorch 0.4


class TensorLabeler:
    """Infers names from shapes: nn.Linear has a weight matrix, and then a bias vector."""

    def __init__(self) -> None:
        self._follows_matrix = False

    def label_text(self, text: str) -> str:
        """Return `text`, the joined lines of a record, with a label for each unnamed parameter."""
        if " * " in text:
            text = SCALED_SCALAR_PATTERN.sub(r"\2\1", text)
        prefix, *tensors = text.split(PARAMETER_HEADING)
        if not tensors or prefix not in ("", "["):
            return text
        if len(tensors) == len(NUMBER_PATTERN.findall(text)) == 2 and "[[" not in tensors[0]:  # either may be b
            return f"w0: {tensors[0]} w1: {tensors[1]}"
        if len(tensors) > 2:
            return f"{UNKNOWN_PARAMETER_LABEL} {' '.join(tensors)}"
        return " ".join(f"{self._infer_label(tensor)} {tensor}" for tensor in tensors)

    def _infer_label(self, tensor: str) -> str:
        follows_matrix, self._follows_matrix = self._follows_matrix, "[[" in tensor
        if self._follows_matrix:
            return "w:"
        return "b:" if follows_matrix and len(NUMBER_PATTERN.findall(tensor)) == 1 else UNKNOWN_PARAMETER_LABEL
