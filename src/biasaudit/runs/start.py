"""Whether a training command starts a run, continues one or replaces one."""

from dataclasses import dataclass

from biasaudit.errors import InputError, require_choice
from biasaudit.runs.cluster import was_requeued
from biasaudit.runs.folder import TRAINING_RESULTS, RunFolder


@dataclass(frozen=True)
class Start:
    folder: RunFolder  # where the results end up
    working: RunFolder  # where the run writes meanwhile
    resumes: bool


def choose_start(folder: RunFolder, resume: bool, overwrite: bool) -> Start:
    """Changes nothing on disk. A run that overwrites works beside the old results, which stay until it has finished."""
    require_choice("resume", resume, [True, False])
    require_choice("overwrite", overwrite, [True, False])
    working = folder.replacement if folder.replacement.path.is_dir() else folder
    if was_requeued():
        # Unless the folder has only the finished run that the job was told to replace, it holds the job's own work.
        resume |= not overwrite or working != folder or not folder.audit.is_file()
    if not resume:
        folder.check_free(TRAINING_RESULTS, overwrite)
        return Start(folder, folder.replacement if folder.files(TRAINING_RESULTS) else folder, resumes=False)
    if working.last.is_file() and not working.best.is_file():
        raise InputError(f"The run cannot be resumed without {working.best}. Copy it there too.")
    if not working.last.is_file() and (working.audit.is_file() or working.model.is_dir()):
        raise InputError(f"There is no {working.last} to resume from. Set output_dir to the run's folder.")
    # A run with no checkpoint yet starts from the beginning, so one command serves a job and its restarts.
    return Start(folder, working, resumes=working.last.is_file())
