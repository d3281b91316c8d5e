# The defaults of AuditSettings, unchanged.
{}
