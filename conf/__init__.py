"""Hydra's config groups. The defaults of `data` and `audit` are those of their settings classes."""

from hydra.core.config_store import ConfigStore

from biasaudit.auditing.settings import AuditSettings
from biasaudit.data.settings import DataSettings

ConfigStore.instance().store("data_settings", DataSettings, package="data")
ConfigStore.instance().store("audit_settings", AuditSettings, package="audit")
