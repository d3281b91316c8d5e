"""Lightning callbacks, for biasaudit's training or your own."""

from biasaudit.callbacks.audit import AuditCallback

__all__ = ["AuditCallback"]
