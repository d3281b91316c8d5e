"""What a repair does. docs/repair.md describes each setting."""

from dataclasses import dataclass

from biasaudit.errors import require_range


@dataclass
class RepairSettings:
    steps: int = 300
    lr: float = 1e-4
    weight: float = 0.1  # of the correction on templates, beside 1 for holding the scores of real texts
    batch_size: int = 32  # real texts in a step, and as many sentences
    templates: str | None = None
    scope: str = "auto"

    def __post_init__(self) -> None:
        require_range("repair.steps", self.steps, 1, 100_000, whole=True)
        require_range("repair.lr", self.lr, 0, 1)
        require_range("repair.weight", self.weight, 0)
        require_range("repair.batch_size", self.batch_size, 2, 4096, whole=True)
