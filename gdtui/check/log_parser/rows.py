"""Assembly of line groups into rows. A row holds all numbers that were printed for one step."""

from dataclasses import dataclass

import numpy as np

from gdtui.check.log_parser.labels import STEP, UNLABELED
from gdtui.check.log_parser.line_groups import LineGroup
from gdtui.check.log_parser.schema import Phase
from gdtui.engine.vectors import Array, Indices

MIN_LOOP_LINE_COUNT = 3  # a group with this many lines is inside the loop, regardless of its phase
FIRST_UNLABELED = f"{UNLABELED}0"


@dataclass
class RowTable:
    record_indices: Indices  # of the first record of each row
    steps: Array | None
    columns: dict[str, tuple[Array, Array]]  # values and precisions by role; NaN where nothing was printed

    def select_rows(self, rows: Indices | slice) -> RowTable:
        columns = {role: (values[rows], precisions[rows]) for role, (values, precisions) in self.columns.items()}
        return RowTable(self.record_indices[rows], None if self.steps is None else self.steps[rows], columns)


def assemble_rows(groups: list[LineGroup]) -> RowTable | None:
    """Assemble rows from the `groups` inside the loop; use those outside it only if there are none."""
    labeled = [group for group in groups if group.labeled_roles]
    unlabeled = [group for group in groups if FIRST_UNLABELED in group.roles and not group.labeled_roles]
    loop_groups = [group for group in labeled if group.phase is Phase.IN_LOOP or len(group) >= MIN_LOOP_LINE_COUNT]
    if unlabeled:
        largest = max(reversed(unlabeled), key=len)
        labeled_line_count = max(map(len, loop_groups), default=0)
        is_dominant = len(largest) > 2 * labeled_line_count and labeled_line_count < MIN_LOOP_LINE_COUNT
        if is_dominant and (len(largest) > 1 or not labeled):
            return _assemble_unlabeled_rows(largest)
    selected = loop_groups or [group for group in labeled if group.phase is Phase.AFTER_LOOP] or labeled
    if not selected:
        return None
    max_line_count = max(map(len, selected))
    step_groups = [group for group in groups if group.has_step and (group in selected or group not in labeled)]
    if loop_groups:
        step_groups = [group for group in step_groups if group in selected or group.phase is Phase.IN_LOOP]
    if 2 * sum(map(len, step_groups)) <= max_line_count:
        return _assemble_rows_without_steps([group for group in selected if 2 * len(group) > max_line_count])
    return _assemble_rows_with_steps(step_groups, selected)


def _assemble_rows_with_steps(step_groups: list[LineGroup], value_groups: list[LineGroup]) -> RowTable:
    """Start a row at each new step. A line with no step joins the preceding step, if most steps have such a line."""
    has_inline_steps = any(group in value_groups for group in step_groups)
    if has_inline_steps:
        step_groups = [group for group in step_groups if group in value_groups or len(group) >= MIN_LOOP_LINE_COUNT]
    record_indices = np.concatenate([group.record_indices for group in step_groups])
    steps = np.concatenate([group.get_column(STEP)[0] for group in step_groups])
    order = np.argsort(record_indices)
    record_indices, steps = record_indices[order], steps[order]
    is_new_step = np.append(True, steps[1:] != steps[:-1])
    recurring_groups = [
        group
        for group in value_groups
        if group.has_step or (2 * len(group) > is_new_step.sum() and (len(group) > 1 or not has_inline_steps))
    ]
    if len(recurring_groups) == 1 and recurring_groups[0].has_step:
        is_new_step[:] = True
    return _fill_rows(record_indices[is_new_step], steps[is_new_step], recurring_groups)


def _assemble_rows_without_steps(groups: list[LineGroup]) -> RowTable:
    first_group = groups[0]
    first_role = first_group.labeled_roles[0]
    record_indices = np.sort(np.concatenate([group.record_indices for group in groups if first_role in group.roles]))
    table = _fill_rows(record_indices, None, groups)
    if first_group.roles[0] == FIRST_UNLABELED and len(first_group) == len(record_indices):
        first_values = first_group.get_column(FIRST_UNLABELED)[0]
        table.steps = first_values if _is_counter(first_values) else None
    return table


def _assemble_unlabeled_rows(group: LineGroup) -> RowTable:
    columns = {role: group.get_column(role) for role in group.roles}
    steps = columns.pop(STEP)[0] if group.has_step else None
    if steps is None and len(columns) > 1 and _is_counter(columns[FIRST_UNLABELED][0]):
        steps = columns.pop(FIRST_UNLABELED)[0]
    return RowTable(group.record_indices, steps, columns)


def _is_counter(values: Array) -> bool:
    """Return True if `values` are two or more strictly increasing integers."""
    return len(values) > 1 and bool((values == np.floor(values)).all() and (values[1:] > values[:-1]).all())


def _fill_rows(record_indices: Indices, steps: Array | None, groups: list[LineGroup]) -> RowTable:
    """Fill the rows that start at `record_indices` with the values of `groups`, and drop the empty rows."""
    table = RowTable(record_indices, steps, {})
    for group in reversed(groups):
        row_of_line = np.searchsorted(record_indices, group.record_indices, side="right") - 1
        rows, first_line_indices = np.unique(row_of_line, return_index=True)
        rows, first_line_indices = rows[rows >= 0], first_line_indices[rows >= 0]
        for role in group.labeled_roles:
            empty_column = np.full(len(record_indices), np.nan), np.full(len(record_indices), np.nan)
            column = table.columns.setdefault(role, empty_column)
            for destination, source in zip(column, group.get_column(role), strict=True):
                destination[rows] = source[first_line_indices]
    has_value = np.zeros(len(record_indices), bool)
    for _, precisions in table.columns.values():
        has_value |= ~np.isnan(precisions)
    return table.select_rows(np.flatnonzero(has_value))
