"""Running a command under Hydra, with errors that users can act on."""

import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, cast

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from biasaudit.cli.errors import plain_errors
from biasaudit.data.settings import DataSettings
from biasaudit.errors import InputError
from biasaudit.logs import show_logs
from biasaudit.models.endpoints.settings import EndpointSettings, public_address
from biasaudit.runs.cluster import is_first_process
from biasaudit.runs.folder import RunFolder
from biasaudit.runs.saved_model import SavedModel

if TYPE_CHECKING:
    from biasaudit.auditing.result import AuditResult

Config = dict[str, Any]
_QUOTES = "\"'"
_PATH_KEYS = ("checkpoint", "data.path", "model.name", "output_dir")


class ExitCode:
    """What a job returns. A launcher such as joblib or submitit pickles it, and unpickling it here records it."""

    returned: ClassVar[set[int]] = set()

    def __init__(self, code: int) -> None:
        self.code = code
        ExitCode.returned.add(code)

    def __reduce__(self) -> tuple[object, tuple[int]]:
        return ExitCode, (self.code,)


def launch(config_name: str, command: Callable[[Config, Path], int]) -> None:
    """Calls `command` with the config as plain values and the run's folder, and exits with the code that it returns."""

    @hydra.main("pkg://biasaudit.conf", config_name, version_base="1.3")
    def run(config: DictConfig) -> ExitCode:
        show_logs()
        state = HydraConfig.get()
        with plain_errors(OmegaConfBaseException):
            plain = cast(Config, OmegaConf.to_container(config, resolve=True))
            plain["command"] = shlex.join(
                [f"biasaudit-{config_name.replace('_', '-')}", *map(_public, state.overrides.task)]
            )
            folder = Path(str(state.runtime.output_dir if state.mode == RunMode.MULTIRUN else plain["output_dir"]))
            if plain.get("resume") and "${now:" in cast(Config, OmegaConf.to_container(config))["output_dir"]:
                raise InputError("There is no run to resume from. Set output_dir to the run's folder.")
            if state.mode == RunMode.MULTIRUN and "wandb" in plain:
                plain["wandb"]["group"] = plain["wandb"]["group"] or folder.parent.name
            return ExitCode(command(plain, folder.expanduser()))

    _check_quoting(sys.argv[1:])
    run()
    # After a multirun's last job, so that one failed limit does not stop the others.
    sys.exit(min(filter(None, ExitCode.returned), default=0))


def saved_model(config: Config) -> SavedModel:
    """The model and data that a command's config names."""
    data = DataSettings(**config["data"])
    options, endpoint = {**config["model"], "guard": config["guard"]}, EndpointSettings(**config["endpoint"])
    return SavedModel(config["checkpoint"], data, config["seed"], config["device"], options, endpoint)


def show_result(result: "AuditResult", folder: RunFolder) -> None:
    """Prints the summary and the report's path, on one rank only."""
    if is_first_process():
        suspects = f"Training rows to check: {folder.suspects}\n" if result.suspects else ""
        print(f"{result}\n{suspects}Report: {folder.report}")


def _public(override: str) -> str:
    """An override as it is recorded. An address may hold a key."""
    key, _, value = override.partition("=")
    return f"{key}={public_address(value.strip(_QUOTES))}" if key.lstrip("+") == "endpoint.url" else override


def _check_quoting(arguments: list[str]) -> None:
    sweeping = bool({"-m", "--multirun"} & set(arguments))
    for argument in arguments:
        key, equals, value = argument.partition("=")
        if not equals or key.startswith("-"):
            continue
        try:
            broken = OverridesParser.create().parse_override(argument).is_sweep_override()
            broken = broken and key in _PATH_KEYS and not sweeping
        except HydraException:
            broken = True
        if broken:
            items = value[1:-1].split(",") if value[:1] + value[-1:] == "[]" else None
            quoted = "[" + ",".join(f'"{item}"' for item in items) + "]" if items else f'"{value}"'
            sys.exit(f"Error: the value of {key} needs quotes for Hydra. Write {shlex.quote(f'{key}={quoted}')}")
