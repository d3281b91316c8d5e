"""Running a command under Hydra, with errors that users can act on."""

import io
import logging
import os
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException, InstantiationException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from biasaudit.auditing.settings import AuditSettings
from biasaudit.cli.errors import plain_errors
from biasaudit.errors import InputError, first_line

Config = dict[str, Any]
_PATH_KEYS = ("checkpoint", "data.path", "model.name", "output_dir")


def launch(config_name: str, command: Callable[[Config, Path], int | None]) -> None:
    """Calls `command` with the config as plain values, and the run's folder. It may return an exit code."""
    codes = set()

    @hydra.main("pkg://biasaudit.conf", config_name, version_base="1.3")
    def run(config: DictConfig) -> None:
        state = HydraConfig.get()
        with plain_errors(OmegaConfBaseException):
            plain = cast(Config, OmegaConf.to_container(config, resolve=True))
            plain["command"] = shlex.join([f"biasaudit-{config_name.replace('_', '-')}", *state.overrides.task])
            folder = Path(str(state.runtime.output_dir if state.mode == RunMode.MULTIRUN else plain["output_dir"]))
            if plain.get("resume") and "${now:" in cast(Config, OmegaConf.to_container(config))["output_dir"]:
                raise InputError("There is no run to resume from. Set output_dir to the run's folder.")
            if state.mode == RunMode.MULTIRUN and "wandb" in plain:
                plain["wandb"]["group"] = plain["wandb"]["group"] or folder.parent.name
            codes.add(command(plain, folder.expanduser()))

    _check_quoting(sys.argv[1:])
    tidy_logs()
    run()
    # After a multirun's last job, so that one failed limit does not stop the others.
    sys.exit(min(filter(None, codes), default=0))


def build(setting: str, config: Any) -> Any:
    """The object that a `_target_` in the user's own config names; any other value as it is."""
    if not isinstance(config, dict) or "_target_" not in config:
        return config
    try:
        return hydra.utils.instantiate(config, _convert_="all")
    except InstantiationException as error:
        cause = error.__cause__ or error
        if isinstance(cause, InputError):
            raise cause from None
        raise InputError(f"Cannot make {config['_target_']} ({first_line(cause)}). Check {setting}.") from error


def audit_settings(config: Config) -> AuditSettings:
    explainers = config["audit"]["explainers"]
    if isinstance(explainers, list):
        explainers = [build("audit.explainers", explainer) for explainer in explainers]
    return AuditSettings(**{**config["audit"], "explainers": explainers})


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


def tidy_logs(level: int = logging.INFO) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # The summary quotes words that the terminal's encoding may lack.
        sys.stdout.reconfigure(errors="backslashreplace")
    logger = logging.getLogger("biasaudit")
    logger.handlers, logger.propagate = [logging.StreamHandler()], False
    logger.setLevel(level)
    # Its report on a new head's weights is expected in training, and an error of ours elsewhere.
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
