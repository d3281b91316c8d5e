"""The metric that chooses a run's best epoch."""

from dataclasses import replace

from biasaudit.auditing.gate import nearest_keys
from biasaudit.auditing.measurement import PROBES, Better
from biasaudit.auditing.plan import Plan
from biasaudit.auditing.run import run_plan
from biasaudit.errors import InputError

TRAINING_METRICS = {
    "validation/macro_f1": Better.HIGHER,
    "validation/accuracy": Better.HIGHER,
    "validation/loss": Better.LOWER,
}


def monitor_sign(key: str, mode: str, audit_every_n_epochs: int, plan: Plan) -> int:
    """Checks that every epoch will have the metric. Returns 1 if it should rise, and −1 if it should fall."""
    better = TRAINING_METRICS.get(key) or _try_audit_metric(key, audit_every_n_epochs, plan)
    if mode != "auto":
        return Better.HIGHER if mode == "max" else Better.LOWER
    if better == Better.NEITHER:
        raise InputError(f"Cannot tell if {key} should rise or fall. Set monitor_mode to max or min.")
    return better


def _try_audit_metric(key: str, audit_every_n_epochs: int, plan: Plan) -> Better:
    """An audit's keys depend on the data, so a small audit shows whether the epochs' will have this one."""
    settings = plan.settings
    if audit_every_n_epochs != 1 or settings.split != "validation":
        raise InputError(f"monitor={key} needs audit_every_n_epochs=1, and an audit of the validation split.")
    small = replace(
        settings,
        resamples=100,
        trigger_words=0,
        max_samples=min(1, settings.sizes.max_samples),
        faithfulness_samples=min(1, settings.sizes.faithfulness_samples),
        plausibility_samples=min(1, settings.sizes.plausibility_samples),
        swap_samples=min(1, settings.swap_samples),
    )
    probes = [dataset for dataset in plan.further if dataset.name == PROBES]
    measured = run_plan(replace(plan, settings=small, further=probes)).measured
    if key not in measured.by_key:
        raise InputError(f"The epochs' audits have no metric {key!r}. The nearest are {nearest_keys(measured, key)}.")
    return measured.by_key[key].metric.better
