"""The metric that chooses a run's best epoch."""

from dataclasses import replace

from biasaudit.auditing.gate import nearest_keys
from biasaudit.auditing.plan import Plan
from biasaudit.auditing.run import run_plan
from biasaudit.errors import InputError
from biasaudit.metrics.directions import direction

TRAINING_METRICS = ("validation/macro_f1", "validation/accuracy", "validation/loss")


def monitor_sign(key: str, mode: str, audit_every_n_epochs: int, plan: Plan) -> int:
    """Checks that every epoch will have the metric. Returns 1 if it should rise, and −1 if it should fall."""
    if key not in TRAINING_METRICS:
        _check_audit_metric(key, audit_every_n_epochs, plan)
    if mode != "auto":
        return 1 if mode == "max" else -1
    if not (sign := direction(key)):
        raise InputError(f"Cannot tell if {key} should rise or fall. Set monitor_mode to max or min.")
    return sign


def _check_audit_metric(key: str, audit_every_n_epochs: int, plan: Plan) -> None:
    """An audit's keys depend on the data, so a small audit shows whether the epochs' will have this one."""
    if audit_every_n_epochs != 1 or plan.split != "validation":
        raise InputError(f"monitor={key} needs audit_every_n_epochs=1, and an audit of the validation split.")
    samples = ("max_samples", "faithfulness_samples", "plausibility_samples", "swap_samples")
    few = {name: min(1, getattr(plan.settings, name)) for name in samples}
    small = replace(plan.settings, resamples=100, trigger_words=0, **few)  # type: ignore[arg-type]
    suites = {prefix: suite for prefix, suite in plan.suites.items() if prefix == "probes/"}
    trial = run_plan(replace(plan, settings=small, suites=suites))
    if key not in trial.metrics:
        raise InputError(f"The epochs' audits have no metric {key!r}. The nearest are {nearest_keys(trial, key)}.")
