"""Where a run's results go."""

import re
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from biasaudit.errors import InputError, first_line, require_choice

if TYPE_CHECKING:
    from biasaudit.auditing.result import AuditResult

_CLOSING_RESULTS = ("audit.json", "report.html")
AUDIT_RESULTS = (*_CLOSING_RESULTS, "predictions.csv", "export/*")
_EPOCH_RESULTS = ("checkpoints/best.ckpt", "checkpoints/last.ckpt", "audits/epoch_*.json")
TRAINING_RESULTS = (*_CLOSING_RESULTS, *_EPOCH_RESULTS, "model/*")
EDITOR_RESULTS = ("config.json", "*.safetensors", "tokenizer*.json")
# The settings that make a method: runs that share them differ by their seed alone.
_METHOD = ("model", "batch_size", "balance", "optimizer", "mitigation", "monitor", "patience", "data_hash", "terms")


def training_provenance(run: dict[str, Any], epoch: int) -> dict[str, Any]:
    """What an audit records of the run that trained its model."""
    method = {key: run.get(key) for key in _METHOD}
    method["trainer"] = {key: value for key, value in run["trainer"].items() if not re.match("enable_|log_", key)}
    return {"epoch": epoch, "training_seed": run["seed"], "training": method}


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def best(self) -> Path:
        return self.path / "checkpoints/best.ckpt"

    @property
    def last(self) -> Path:
        return self.path / "checkpoints/last.ckpt"

    @property
    def audits(self) -> Path:
        return self.path / "audits"

    def check_free(self, results: tuple[str, ...], overwrite: bool) -> None:
        # A mistyped "no" is a string, and would count as yes.
        require_choice("overwrite", overwrite, [True, False])
        if blocker := next((path for path in (self.path, *self.path.parents) if path.is_file()), None):
            raise InputError(f"{blocker} is a file. Set output_dir to a folder.")
        if not overwrite and self.holds(results):
            resumable = results == TRAINING_RESULTS and self.last.is_file()
            raise InputError(
                f"{self.path} holds an earlier run's results. Choose another output_dir, or add "
                f"{'resume=true to continue it, or ' * resumable}overwrite=true to replace them."
            )

    def clear(self, keep_epochs: bool) -> None:
        """Removes what a training run would otherwise mix with its own results, and a killed one's partial files."""
        for path in self.holds(
            ("checkpoints/.*.partial", *(() if keep_epochs else (*_CLOSING_RESULTS, *_EPOCH_RESULTS)))
        ):
            path.unlink()

    def save_model(self, *parts: Any) -> None:
        """In Hugging Face's format. Each file appears whole or not at all."""
        (self.path / "model").mkdir(exist_ok=True)
        with TemporaryDirectory(".partial", ".model.", self.path) as staging:
            try:
                for part in parts:
                    part.save_pretrained(staging)
            except Exception as error:  # safetensors and tokenizers report a full disk in types of their own.
                raise OSError(first_line(error)) from error
            for file in Path(staging).iterdir():
                file.replace(self.path / "model" / file.name)

    def publish(self, result: "AuditResult", export: bool = False) -> None:
        result.save(self.path / "audit.json")
        result.save_report(self.path / "report.html")
        if not result.provenance["data_labels"]:
            result.save_predictions(self.path / "predictions.csv")
        if export:
            result.export(self.path / "export")
        print(f"{result}\nReport: {self.path / 'report.html'}")

    def holds(self, patterns: tuple[str, ...]) -> list[Path]:
        return [path for pattern in patterns for path in self.path.glob(pattern)]
