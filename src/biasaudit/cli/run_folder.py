"""Where a run's results go."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from biasaudit.errors import InputError

if TYPE_CHECKING:
    from biasaudit.auditing.result import AuditResult

_AUDIT_RESULTS = ("audit.json", "report.html")
_TRAINING_RESULTS = ("checkpoints/best.ckpt", "checkpoints/last.ckpt", "audits/epoch_*.json")


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def best(self) -> Path:
        return self.path / "checkpoints/best.ckpt"

    @property
    def last(self) -> Path:
        return self.path / "checkpoints/last.ckpt"

    def check_free(self, *, training: bool, overwrite: bool) -> None:
        if blocker := next((path for path in (self.path, *self.path.parents) if path.is_file()), None):
            raise InputError(f"{blocker} is a file. Set output_dir to a folder.")
        patterns = (*_AUDIT_RESULTS, *_TRAINING_RESULTS, "model/*") if training else _AUDIT_RESULTS
        if not overwrite and self._find(patterns):
            options = "resume=true to continue it, or overwrite=true" if training else "overwrite=true"
            raise InputError(
                f"{self.path} holds an earlier run's results. "
                f"Choose another output_dir, or add {options} to replace them."
            )

    def clear(self) -> None:
        """Removes what a new training run would otherwise mix with its own results."""
        for path in self._find((*_AUDIT_RESULTS, *_TRAINING_RESULTS)):
            path.unlink()

    def publish(self, result: "AuditResult") -> None:
        result.save(self.path / "audit.json")
        result.save_report(self.path / "report.html")
        print(f"{result}\nReport: {self.path / 'report.html'}")

    def _find(self, patterns: tuple[str, ...]) -> list[Path]:
        return [path for pattern in patterns for path in self.path.glob(pattern)]
