"""Copies of the values that a loop records, and their conversion to and from named arrays."""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from numbers import Real
from types import NoneType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gdtui.api.monitor.pytorch import create_tensor, load_module

IMMUTABLE_TYPES = frozenset({float, int, bool, str, NoneType, np.float64, np.float32})
OBJECT_BYTES = 128  # the approximate overhead of one array or number

type NamedArrays = dict[str, NDArray[Any]]


class ArrayCopy(NamedTuple):
    """The values of a tensor or a pandas object, and the function that converts an array back to its type."""

    values: NDArray[Any]
    restore: Callable[[NDArray[Any]], Any]


class ModuleCopy(NamedTuple):
    module: Any  # the caller's object, which is never modified
    parameters: NamedArrays
    is_training: bool


def copy_value(value: Any) -> Any:
    """Return a copy of `value` that later updates cannot change. An object with no numbers is returned as it is."""
    if type(value) in IMMUTABLE_TYPES:
        return value
    if isinstance(value, np.ndarray):
        return value.copy()
    if hasattr(value, "detach"):
        return ArrayCopy(_copy_tensor(value), create_tensor)
    if isinstance(value, list | Iterator):
        return list(map(copy_value, value))
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(copy_value, value))
    if hasattr(value, "named_parameters"):
        parameters = {name: _copy_tensor(tensor) for name, tensor in value.named_parameters()}
        return ModuleCopy(value, parameters, getattr(value, "training", True))
    if isinstance(value, Mapping):
        return {key: copy_value(item) for key, item in value.items()}
    if hasattr(value, "iloc"):
        labels = dict(zip(("index", "columns"), value.axes, strict=False))
        return ArrayCopy(np.array(value), partial(value.__class__, **labels))
    if hasattr(value, "__array__"):
        return np.asarray(value).copy()
    return value


def _copy_tensor(tensor: Any) -> NDArray[Any]:
    detached = tensor.detach()
    try:
        values: NDArray[Any] = (detached if getattr(detached, "is_cpu", False) else detached.cpu()).numpy()
    except TypeError as error:
        raise ValueError(f"a tensor of {tensor.dtype} cannot be recorded: use float32 or float64") from error
    return values.copy()


def convert_to_array(copy: Any) -> NDArray[Any] | None:
    """Return `copy` as one array of real numbers, or None if it is anything else."""
    if isinstance(copy, ArrayCopy):
        copy = copy.values
    elif isinstance(copy, ModuleCopy):
        return None
    elif isinstance(copy, list | tuple):
        items = [item for item in map(convert_to_array, copy) if item is not None]
        is_rectangular = len(items) == len(copy) and len({item.shape for item in items}) == 1
        return np.array(items) if is_rectangular else None
    if not isinstance(copy, Real | np.ndarray | np.generic):
        return None
    array = np.asarray(copy)
    if array.dtype.kind == "O" and all(isinstance(item, Real) for item in array.flat):
        return array.astype(np.float64)
    return array if array.dtype.kind in "biuf" else None


def _is_container(copy: Any) -> bool:
    """Return True for a list or tuple of separate arrays, and False for nested lists of numbers."""
    if isinstance(copy, ArrayCopy) or not isinstance(copy, list | tuple):
        return False
    has_arrays = any(isinstance(item, np.ndarray | ArrayCopy) or _is_container(item) for item in copy)
    return has_arrays or convert_to_array(copy) is None


def map_arrays(copy: Any, name: str, transform: Callable[[str, NDArray[Any]], NDArray[Any]]) -> Any:
    """Return the original type of `copy`, with `transform(name, array)` in place of each of its arrays."""
    if isinstance(copy, ModuleCopy):
        parameters = {key: transform(key, array) for key, array in copy.parameters.items()}
        return load_module(copy.module, parameters, copy.is_training)
    if isinstance(copy, dict):
        return {key: map_arrays(item, _join_name(name, key), transform) for key, item in copy.items()}
    if _is_container(copy):
        items = [map_arrays(item, _join_name(name, index), transform) for index, item in enumerate(copy)]
        return getattr(copy, "_make", type(copy))(items)
    array = convert_to_array(copy)
    if array is None:
        return copy
    result = transform(name, array)
    if isinstance(copy, ArrayCopy):
        return copy.restore(result)
    if isinstance(copy, np.ndarray):
        return result.view(type(copy))
    if isinstance(copy, list | tuple):
        return getattr(copy, "_make", type(copy))(result.tolist())
    return result.item() if isinstance(copy, int) and result.size == 1 else result[()]


def iterate_arrays(copy: Any, name: str) -> Iterator[tuple[str, NDArray[Any]]]:
    """Yield the arrays of `copy`, under the names that `map_arrays` gives them."""
    if isinstance(copy, ModuleCopy):
        yield from copy.parameters.items()
    elif isinstance(copy, dict) or _is_container(copy):
        for key, item in copy.items() if isinstance(copy, dict) else enumerate(copy):
            yield from iterate_arrays(item, _join_name(name, key))
    elif (array := convert_to_array(copy)) is not None:
        yield name, array


def _join_name(name: str, key: object) -> str:
    return f"{name}[{key!r}]"


def estimate_byte_count(copy: Any) -> int:
    return sum(array.nbytes + OBJECT_BYTES for _, array in iterate_arrays(copy, ""))


def convert_loss(loss: object, name: str = "loss") -> float:
    """Return `loss` as a float, or raise ValueError unless it is one real number."""
    if isinstance(loss, float):
        return float(loss)
    if getattr(loss, "shape", None) == () and hasattr(loss, "item") and type(value := loss.item()) is float:
        return value
    array = convert_to_array(copy_value(loss))
    if array is None:
        raise ValueError(f"{name} must be a real number, not a {type(loss).__name__}")
    if math.prod(array.shape) != 1:
        raise ValueError(f"{name} must be one number, not an array of shape {array.shape}: take its mean or its sum")
    return float(array.item())
