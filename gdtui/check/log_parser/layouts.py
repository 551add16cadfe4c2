"""Assignment of roles to the columns of a training log: one for each parameter, and then the loss."""

import re

from gdtui.check.log_parser.labels import BIAS, LOSS, ROOT_LOSS, UNLABELED
from gdtui.check.log_parser.line_groups import LineGroup
from gdtui.errors import UserError

type ColumnLayout = dict[str, int]  # the column of each role
type AnnotatedLayout = tuple[ColumnLayout, list[str]]  # with a note for the user, if the column order is assumed


def infer_layouts(roles: list[str], parameter_count: int, line_number: int) -> list[AnnotatedLayout]:
    """Return the possible layouts of a row with `roles`. An error names `line_number`, that of the first row."""
    if unlabeled_roles := [role for role in roles if role.startswith(UNLABELED)]:
        return _infer_unlabeled_layouts(unlabeled_roles, parameter_count, line_number)
    layout = {role: parameter_count for role in (ROOT_LOSS, LOSS) if role in roles}
    weight_indices = sorted(int(role[1:]) for role in roles if re.fullmatch(r"w\d+", role))
    weight_roles = [f"w{index}" for index in weight_indices]
    if parameter_count == 1:
        return [(layout | dict.fromkeys(weight_roles[:1], 0), [])]
    if BIAS in roles:
        layout[BIAS] = parameter_count - 1
    elif len(weight_roles) == parameter_count:
        return [(layout | order, notes) for order, notes in _list_bias_orders(weight_roles)]
    if len(weight_roles) in (0, parameter_count - 1):
        return [(layout | {role: column for column, role in enumerate(weight_roles)}, [])]
    if weight_indices[0] == 1 and weight_indices[-1] < parameter_count:  # a subset, as in gdtui's own table
        return [(layout | {f"w{index}": index - 1 for index in weight_indices}, [])]
    raise UserError(
        f"the log has {len(weight_roles)} weights, and the model has {parameter_count - 1}: "
        "select the features with --x, as in --x all"
    )


def _list_bias_orders(roles: list[str]) -> list[AnnotatedLayout]:
    """Return the two layouts of the parameter array `roles`: with the bias first, and with it last."""
    bias_first = {role: (index - 1) % len(roles) for index, role in enumerate(roles)}
    bias_last = {role: index for index, role in enumerate(roles)}
    return [(bias_first, ["b is the first of the parameters."]), (bias_last, ["b is the last of the parameters."])]


def _infer_unlabeled_layouts(roles: list[str], parameter_count: int, line_number: int) -> list[AnnotatedLayout]:
    if len(roles) == 1:
        return [({roles[0]: parameter_count}, [])]
    if len(roles) == parameter_count:
        return _list_bias_orders(roles)[::-1]
    if len(roles) != parameter_count + 1:
        raise UserError(
            f"line {line_number} has {len(roles)} unlabeled numbers, so their roles are unknown. "
            'Label them, as in "step 3: loss 0.5, w 1.2, b 0.1"'
        )
    return [
        ({loss_role: parameter_count} | order, notes)
        for loss_role, parameter_roles in ((roles[-1], roles[:-1]), (roles[0], roles[1:]))
        for order, notes in reversed(_list_bias_orders(parameter_roles))
    ]


def infer_layouts_outside_loop(
    row_layout: ColumnLayout, groups: list[LineGroup], parameter_count: int
) -> list[ColumnLayout]:
    """Return the layouts for `groups`: both bias orders, if they have a parameter array that `row_layout` lacks."""
    roles = [f"w{index}" for index in range(parameter_count)]
    has_parameter_array = any(set(roles) <= set(group.roles) for group in groups)
    if parameter_count > 1 and roles[-1] not in row_layout and has_parameter_array:
        return [order for order, _ in _list_bias_orders(roles)]
    return [{role: column for column, role in enumerate(roles[:-1])} | {BIAS: parameter_count - 1} | row_layout]
