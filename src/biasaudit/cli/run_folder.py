"""Where a run's results go."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from biasaudit.errors import InputError, require_choice

if TYPE_CHECKING:
    from biasaudit.auditing.result import AuditResult

AUDIT_RESULTS = ("audit.json", "report.html")
_EPOCH_RESULTS = ("checkpoints/best.ckpt", "checkpoints/last.ckpt", "audits/epoch_*.json")
TRAINING_RESULTS = (*AUDIT_RESULTS, *_EPOCH_RESULTS, "model/*")
EDITOR_RESULTS = ("config.json", "*.safetensors", "tokenizer*.json")


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def best(self) -> Path:
        return self.path / "checkpoints/best.ckpt"

    @property
    def last(self) -> Path:
        return self.path / "checkpoints/last.ckpt"

    def check_free(self, results: tuple[str, ...], overwrite: bool) -> None:
        # A mistyped "no" is a string, and would count as yes.
        require_choice("overwrite", overwrite, [True, False])
        if blocker := next((path for path in (self.path, *self.path.parents) if path.is_file()), None):
            raise InputError(f"{blocker} is a file. Set output_dir to a folder.")
        if not overwrite and self._find(results):
            resumable = results == TRAINING_RESULTS and self.last.is_file()
            raise InputError(
                f"{self.path} holds an earlier run's results. Choose another output_dir, or add "
                f"{'resume=true to continue it, or ' * resumable}overwrite=true to replace them."
            )

    def clear(self) -> None:
        """Removes what a new training run would otherwise mix with its own results."""
        for path in self._find((*AUDIT_RESULTS, *_EPOCH_RESULTS)):
            path.unlink()

    def publish(self, result: "AuditResult") -> None:
        result.save(self.path / "audit.json")
        result.save_report(self.path / "report.html")
        print(f"{result}\nReport: {self.path / 'report.html'}")

    def _find(self, patterns: tuple[str, ...]) -> list[Path]:
        return [path for pattern in patterns for path in self.path.glob(pattern)]
