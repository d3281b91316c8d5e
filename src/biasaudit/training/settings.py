"""What a training run does. docs/configuration.md describes each setting."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

from biasaudit.auditing.settings import AuditSettings
from biasaudit.data.settings import DataSettings
from biasaudit.errors import require_choice, require_range

# Passed to Lightning's Trainer, with any others that the user adds.
DEFAULT_TRAINER: dict[str, Any] = {
    "max_epochs": 3,
    "max_steps": -1,
    "accelerator": "auto",
    "devices": 1,
    "num_nodes": 1,
    "strategy": "auto",
    "precision": "auto",  # bf16-mixed where the hardware has bfloat16 natively, and 32-true elsewhere
    "gradient_clip_val": 1.0,
    "accumulate_grad_batches": 1,
    "limit_train_batches": None,
    "limit_val_batches": None,
    "num_sanity_val_steps": 0,
    "log_every_n_steps": 10,
    "enable_progress_bar": True,
    "enable_model_summary": False,
    "deterministic": None,
}


@dataclass(frozen=True)
class Optimiser:
    """AdamW, with a linear warm-up over the share `warmup` of the steps and then a linear fall to 0."""

    lr: float = 3e-5
    eps: float = 1e-8
    weight_decay: float = 0.01
    warmup: float = 0.1

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            require_range(f"optimizer.{name}", value, 0, 1)


@dataclass(frozen=True)
class StartingModel:
    name: str = "google-bert/bert-base-uncased"
    max_length: int | None = None  # in tokens; None is the model's own limit


@dataclass(frozen=True)
class WandbSettings:
    mode: str = "auto"
    project: str | None = None  # None is WANDB_PROJECT, or else biasaudit
    entity: str | None = None
    group: str | None = None
    name: str | None = None
    log_text: bool | None = None  # None sends posts for the synthetic demo only

    def __post_init__(self) -> None:
        require_choice("wandb.mode", self.mode, ["auto", "online", "offline", "disabled"])
        require_choice("wandb.log_text", self.log_text, [True, False, None])


@dataclass(frozen=True)
class Optimisation:
    """The settings that training a classifier and training an editor share."""

    batch_size: int = 32
    optimizer: Optimiser = field(default_factory=Optimiser)
    trainer: dict[str, Any] = field(default_factory=DEFAULT_TRAINER.copy)

    def __post_init__(self) -> None:
        require_range("batch_size", self.batch_size, 1, whole=True)
        require_range("trainer.max_epochs", self.trainer["max_epochs"], 1, whole=True)


@dataclass(frozen=True)
class TrainSettings(Optimisation):
    seed: int = 0
    model: StartingModel = field(default_factory=StartingModel)
    balance: str = "none"
    monitor: str = "validation/macro_f1"
    monitor_mode: str = "auto"
    patience: int | None = None
    audit_every_n_epochs: int = 1
    resume: bool = False
    overwrite: bool = False
    wandb: WandbSettings = field(default_factory=WandbSettings)
    data: DataSettings = field(default_factory=DataSettings)
    audit: AuditSettings = field(default_factory=AuditSettings)
    # A section for each mitigation, with its `_target_`; or from Python, the mitigation itself.
    mitigation: dict[str, Any] = field(default_factory=dict)
    command: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range("seed", self.seed, 0, 2**32 - 1, whole=True)
        require_range("audit_every_n_epochs", self.audit_every_n_epochs, 0, whole=True)
        require_choice("balance", self.balance, ["none", "undersample", "class_weights"])
        require_choice("monitor_mode", self.monitor_mode, ["auto", "min", "max"])
        if self.patience is not None:
            require_range("patience", self.patience, 1, whole=True)

    @classmethod
    def from_values(cls, values: Mapping[str, Any]) -> Self:
        """From nested plain values, as Hydra gives them. What is left out keeps its default."""
        given = {own.name: values[own.name] for own in fields(cls) if own.name in values}
        for name, group in _GROUPS.items():
            if isinstance(given.get(name), Mapping):
                for setting in given[name]:
                    require_choice(f"{name} setting", setting, [own.name for own in fields(group)])
                given[name] = group(**given[name])
        return cls(**given | {"trainer": DEFAULT_TRAINER | given.get("trainer", {})})


_GROUPS: dict[str, Any] = {
    "optimizer": Optimiser,
    "model": StartingModel,
    "wandb": WandbSettings,
    "data": DataSettings,
    "audit": AuditSettings,
}
