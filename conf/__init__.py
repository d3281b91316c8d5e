"""Hydra's config groups. Their defaults are those of the settings classes, so each is written once."""

from dataclasses import asdict

from hydra.core.config_store import ConfigStore

from biasaudit.auditing.settings import AuditSettings
from biasaudit.data.settings import DataSettings
from biasaudit.models.endpoints.settings import EndpointSettings
from biasaudit.models.guard.prompt import GuardSettings
from biasaudit.training.repair.settings import RepairSettings
from biasaudit.training.settings import Optimisation, TrainSettings

_store = ConfigStore.instance().store
_store("data_settings", DataSettings, package="data")
_store("audit_settings", AuditSettings, package="audit")
_store("repair_settings", RepairSettings, package="repair")
_store("endpoint_settings", EndpointSettings, package="endpoint")
_store("guard_settings", GuardSettings, package="guard")
_store("optimisation", asdict(Optimisation()), package="_global_")
# The others come from their own groups, and from the command line itself.
_OWN = {"data", "audit", "mitigation", "command"}
_store("training", {name: own for name, own in asdict(TrainSettings()).items() if name not in _OWN}, package="_global_")
