"""audit.json: the typed result, and beside it the flat views that other programs read."""

from dataclasses import fields
from pathlib import Path
from typing import Any

import msgspec

from biasaudit.auditing.measurement import Metric
from biasaudit.auditing.result import AuditResult
from biasaudit.auditing.version_1 import upgrade_from_version_1
from biasaudit.errors import InputError
from biasaudit.files import parse_json, plain_value, read_text

FORMAT_VERSION = 2
_VIEWS = ("verdict", "verdict_reason", "not_checked", "findings", "finding_changes", "metrics", "intervals", "too_few")


def encode_audit(result: AuditResult) -> bytes:
    """Returns the content of audit.json."""
    content = {name: getattr(result, name) for name in (*_VIEWS, *(field.name for field in fields(result)))}
    return msgspec.json.encode({"format_version": FORMAT_VERSION, **content}, enc_hook=_encode)


def read_audit(path: Path) -> AuditResult:
    """Opens an audit.json of any released format."""
    content = parse_json(read_text(path), path)
    if not isinstance(content, dict) or "format_version" not in content:
        raise InputError(f"{path} is not an audit. Give a run's audit.json.")
    if content["format_version"] not in {1, FORMAT_VERSION}:
        raise InputError(f"{path} was written by a newer biasaudit. Upgrade biasaudit to open it.")
    try:
        if content["format_version"] == 1:
            content = msgspec.to_builtins(upgrade_from_version_1(content), enc_hook=_encode)
        return msgspec.convert(content, AuditResult, dec_hook=lambda _, pattern: Metric.named(pattern))
    except (msgspec.ValidationError, KeyError) as error:
        raise InputError(f"{path} is not a whole audit ({error}). Give a run's audit.json.") from error


def _encode(value: Any) -> Any:
    return value.pattern if isinstance(value, Metric) else plain_value(value)
