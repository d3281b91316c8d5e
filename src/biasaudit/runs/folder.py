"""A run's folder: which files it holds, who may write there, and how old results give way to new ones."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout

from biasaudit.errors import InputError, first_line, require_choice
from biasaudit.runs.cluster import is_first_process

if TYPE_CHECKING:
    from biasaudit.auditing.result import AuditResult

# Results are told by these patterns, so that a user's own files in the same folders are never removed.
MODEL_FILES = (
    *("config.json", "generation_config.json", "*.safetensors", "*.safetensors.index.json", "pytorch_model*.bin"),
    *("tokenizer*", "special_tokens_map.json", "added_tokens.json", "vocab.*", "merges.txt", "chat_template.*"),
)
_EXPORTS = ("export/*.csv", "export/*.svg", "export/*.png", "export/eraser/**/*.jsonl")
_EPOCH_AUDITS = "audits/epoch_*.json"
AUDIT_RESULTS = ("audit.json", "report.html", "summary.md", "predictions.csv", "suspects.csv", "export/metrics.csv")
TRAINING_RESULTS = (
    *AUDIT_RESULTS,
    *("checkpoints/best.ckpt", "checkpoints/last.ckpt", _EPOCH_AUDITS),
    *(f"model/{pattern}" for pattern in MODEL_FILES),
)
COMPARISON_RESULTS = ("comparison.json", "comparison.html", "comparison.csv", "comparison.png")
REPAIR_RESULTS = (
    *COMPARISON_RESULTS,
    *("original.json", "repaired.json"),
    *(f"model/{pattern}" for pattern in MODEL_FILES),
)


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

    @property
    def model(self) -> Path:
        return self.path / "model"

    @property
    def audit(self) -> Path:
        return self.path / "audit.json"

    @property
    def report(self) -> Path:
        return self.path / "report.html"

    @property
    def summary(self) -> Path:
        return self.path / "summary.md"

    @property
    def suspects(self) -> Path:
        return self.path / "suspects.csv"

    @property
    def replacement(self) -> "RunFolder":
        """Where a run that overwrites this one works until it has finished."""
        return RunFolder(self.path / "unfinished")

    @property
    def was_trained(self) -> bool:
        """Whether a training run wrote here."""
        return self.best.parent.is_dir() or self.audits.is_dir()

    @classmethod
    def holding(cls, checkpoint: Path) -> "RunFolder | None":
        """The run folder that a checkpoint is in, if it is in one."""
        folder = cls(checkpoint.parent.parent)
        return folder if checkpoint.parent == folder.best.parent else None

    def epoch_audits(self) -> list[Path]:
        return self.files([_EPOCH_AUDITS])

    def read_audit(self) -> "AuditResult":
        from biasaudit.auditing.result import AuditResult

        return AuditResult.load(self.audit)

    def files(self, patterns: Iterable[str]) -> list[Path]:
        return sorted({path for pattern in patterns for path in self.path.glob(pattern)})

    def check_free(self, results: tuple[str, ...], overwrite: bool, option: str = "overwrite=true") -> None:
        """Refuses to replace earlier results unasked. `option` is how the user would ask."""
        # A mistyped "no" is a string, and would count as yes.
        require_choice("overwrite", overwrite, [True, False])
        if not overwrite and self.files(results):
            resumable = results == TRAINING_RESULTS and self.last.is_file()
            resume = "resume=true to continue it, or " if resumable else ""
            raise InputError(
                f"{self.path} holds an earlier run's results. "
                f"Choose another output_dir, or add {resume}{option} to replace them."
            )

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other runs out, and shows at once that the folder can be written. A killed run's lock lapses."""
        if not is_first_process():  # The first rank holds the lock for all.
            yield
            return
        if blocker := next((path for path in (self.path, *self.path.parents) if path.is_file()), None):
            raise InputError(f"{blocker} is a file. Set output_dir to a folder.")
        created = [path for path in (self.path, *self.path.parents) if not path.exists()]
        lock = FileLock(self.path / ".lock")
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire(blocking=False)
        except Timeout:
            raise InputError(f"Another run is writing to {self.path}. Wait, or choose another output_dir.") from None
        except OSError as error:
            raise InputError(f"Cannot write to {self.path} ({error.strerror}). Choose another output_dir.") from error
        try:
            yield
        finally:
            with suppress(OSError):
                Path(lock.lock_file).unlink()
            lock.release()
            _remove_if_empty(created)

    def remove_partial_files(self) -> None:
        """Removes what a killed run was writing."""
        for path in self.files(["checkpoints/.*.partial"]):
            path.unlink()

    def remove(self, results: tuple[str, ...]) -> None:
        """Removes those results, and the export that goes with them."""
        exported = self.files(_EXPORTS) if self.files(["export/metrics.csv"]) else []
        paths = {*self.files(results), *exported}
        for path in paths:
            path.unlink()
        folders = {folder for path in paths for folder in path.parents if self.path in folder.parents}
        _remove_if_empty(sorted(folders, reverse=True))

    def adopt_replacement(self) -> None:
        """Puts the finished replacement's results in the place of this folder's."""
        new = self.replacement
        self.remove(TRAINING_RESULTS)
        for path in new.files(["checkpoints/*", "audits/*", "model/*", *AUDIT_RESULTS]):
            target = self.path / path.relative_to(new.path)
            target.parent.mkdir(exist_ok=True)
            shutil.move(path, target)
        _remove_if_empty([new.best.parent, new.audits, new.model, new.path])

    def publish(self, result: "AuditResult", export: bool = False) -> None:
        """Writes an audit, and removes the files that spoke of an earlier one."""
        result.save(self.audit)
        self.remove(("report.html", "predictions.csv", "suspects.csv"))
        result.save_summary(self.summary)
        result.save_report(self.report)
        if not result.labelled:
            result.save_predictions(self.path / "predictions.csv")
        if result.suspects:
            result.save_suspects(self.suspects)
        if export:
            result.export(self.path / "export")


def new_run_path(command: str) -> Path:
    """The default folder of a run that starts now."""
    return Path("runs", f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{command}")


def epoch_audit(audits: Path, epoch: int) -> Path:
    """The file of one epoch's audit, in a folder of them."""
    return audits / f"epoch_{epoch}.json"


def save_model(folder: Path, *parts: Any) -> None:
    """Saves a model and its tokenizer in Hugging Face's format. Each file appears whole or not at all."""
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(".partial", ".model.", folder) as staging:
        try:
            for part in parts:
                part.save_pretrained(staging)
        except Exception as error:  # safetensors and tokenizers report a full disk in types of their own.
            raise OSError(first_line(error)) from error
        # safetensors makes its file private whatever the umask says, so a serving account could not read it.
        mode = Path(staging, "config.json").stat().st_mode
        for file in Path(staging).iterdir():
            file.chmod(mode | (0o111 if file.is_dir() else 0))
            file.replace(folder / file.name)


def _remove_if_empty(folders: Iterable[Path]) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()
