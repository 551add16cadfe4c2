"""Which of a matched loop's loss and parameter arrays are computed as a correct loop would compute them."""

from collections.abc import Sequence

from gdtui.check import bug_catalog
from gdtui.check.bug_catalog import BroadcastMode, BugPattern, ParameterSubset, UpdateOrder
from gdtui.check.replay.match import Match

WEIGHTS, BIAS, BOTH = ("w",), ("b",), ("w", "b")
ARRAYS_BY_BUG: dict[BugPattern, tuple[str, ...]] = {
    bug_catalog.MISSING_X: WEIGHTS,
    bug_catalog.BROADCAST: WEIGHTS,
    bug_catalog.BIAS_NOT_UPDATED: BIAS,
    bug_catalog.PENALIZED_BIAS: BIAS,
    bug_catalog.LOSS_SCALE: (),
}
ARRAYS_BY_OVERRIDE: dict[object, tuple[str, ...]] = {
    ParameterSubset.WEIGHTS: WEIGHTS,
    ParameterSubset.BIAS: BIAS,
    UpdateOrder.WEIGHTS_FIRST: BIAS,
    UpdateOrder.BIAS_FIRST: WEIGHTS,
    UpdateOrder.SEQUENTIAL_BIAS_FIRST: WEIGHTS,
    BroadcastMode.LOSS_ONLY: (),
}


def get_agreement(match: Match, undetectable_bugs: Sequence[BugPattern] = ()) -> dict[str, bool | None]:
    """Return `Finding.agrees`. An array is None if one of `undetectable_bugs` could affect it alone."""
    logged_loss = match.conventions.logged_loss
    has_loss_bug = bool({bug_catalog.LOSS_SCALE, bug_catalog.LOG_OF_ZERO} & set(match.bugs))
    is_loss_wrong = has_loss_bug or logged_loss.is_broadcast or logged_loss.has_wrong_divisor
    agrees: dict[str, bool | None] = {"loss": not is_loss_wrong if match.log.has_losses else None}
    agrees |= dict.fromkeys(BOTH, True)
    for bug in undetectable_bugs:
        agrees |= dict.fromkeys(ARRAYS_BY_BUG.get(bug, ()))
    for variant in match.loop.variants:
        (override,) = variant.overrides.values()
        agrees |= dict.fromkeys(ARRAYS_BY_OVERRIDE.get(override, ARRAYS_BY_BUG.get(variant.pattern, BOTH)), False)
    if match.model.row_count:
        return agrees
    *weight_names, last_name = match.model.objective.parameter_names
    last_agreement = agrees["b" if weight_names else "w"]
    return {"loss": agrees["loss"], **dict.fromkeys(weight_names, agrees["w"]), last_name: last_agreement}
