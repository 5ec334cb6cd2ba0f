"""All that rule files import: the input functions, commands and handlers of the rules."""

import atexit
import contextlib
import functools
import gc
import logging
import os
import re
import shlex
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from snakemake.io import ancient
from snakemake.logging import logger

from paddock.config.sweeps import SEPARATOR
from paddock.errors import InputError, PaddockError, explain
from paddock.planning.forecast import forecast
from paddock.planning.keeping import keep
from paddock.planning.placing import Target
from paddock.planning.preparing import Preparer
from paddock.planning.search import awaited_trials
from paddock.planning.targets import (
    CONFIG_KEYS,
    Choices,
    choices_from,
    experiment_names,
    plan_target,
)
from paddock.report.closing import (
    causes_of_failure,
    closing_words,
    how_to_resume,
    last_words_of_failure,
    publish_the_unfinished,
)
from paddock.report.studies import STUDIES
from paddock.runtime import slurm
from paddock.runtime.endings import die_with, end_children_once, note_requests_to_stop
from paddock.runtime.job import PARENT_VARIABLE
from paddock.runtime.resources import RESOURCES, request_of
from paddock.store.builds import Build
from paddock.store.dependencies import note_work_of_rules
from paddock.store.plans import Plan
from paddock.store.publishing import is_milestone_stale
from paddock.store.revisions import Revisions
from paddock.store.sources import MODEL_FILE
from paddock.store.steps import HOMES, RESULTS, STORE, Step
from paddock.workflow.internals import Snakemake

InputFunction = Callable[[Any], list[str]]
_MATCHES_NOTHING = "(?!)"
_JOB_HAS_TOLD_ITS_CAUSE = re.compile(r"-m paddock\.runtime\.job .* non-zero exit status 1\.")


class Workflow:
    """The rules' view of the experiments. An input function of a target plans it.

    A step's rule has the one wildcard `step`, and a target's rule has `name`.
    """

    def __init__(self, workflow: Any, config: dict[str, Any], checkpoints: Any) -> None:
        self.snakemake, self._config, self._checkpoints = Snakemake(workflow), config, checkpoints
        self._folder = Path(os.path.relpath(workflow.basedir), "workflow")
        self.conda = str(self._folder.absolute() / "envs" / "paddock.yaml")
        self.resources = {key: self._resource(key) for key in RESOURCES}
        self._started, self._asked_for = time.time(), list[str]()
        self._interrupted = threading.Event()
        self._steps: dict[str, Step] = {}
        self._published: set[str] = set()
        self._work_by_command: dict[str, str] = {}
        self._made_inputs: dict[str, list[str]] = {}
        self._waves: dict[str, tuple[str, list[str]]] = {}
        os.environ[PARENT_VARIABLE] = str(os.getpid())
        # Garbage collection among the imported modules, and at exit, frees nothing and takes 0.3 s.
        gc.freeze()
        atexit.register(gc.freeze)

    # For the rules of steps.

    def run(self, work: str, *, supervised_as: str | None = None, call: str = "") -> str:
        """The command for a script in `workflow/scripts/`, or for a `module:function`.

        With `supervised_as`, the work runs in a process of that name, which is healed. Work that
        takes no step gets `call`, which is a word in the syntax of `shell`.
        """
        python = "python" if self.snakemake.uses_conda else sys.executable
        words = [python, "-m", "paddock.runtime.job"]
        words += [work := work if ":" in work else str(self._folder / "scripts" / work)]
        words += ["--supervised-as", supervised_as] if supervised_as else []
        command = shlex.join(words).replace("{", "{{").replace("}", "}}")
        # `exec` lets signals reach the job instead of a shell.
        command = f"exec {command} --log {{log:q}} --cores {{threads}}"
        if call:
            return f"{command} --call {call}"
        self._work_by_command[command] = work
        return command

    def earlier(self, *roles: str) -> InputFunction:
        """The outputs of the steps before this one in these roles, or in any."""

        def outputs(wildcards: Any) -> list[str]:
            after = self._step(wildcards.step).after
            return self._outputs_of(f for role in roles or after for f in after.get(role, ()))

        return outputs

    def awaited(self, wildcards: Any) -> list[str]:
        """The outputs of steps that go first, though this one does not read them."""
        step = self._step(wildcards.step)
        return [] if self._is_settled(step.folder) else self._outputs_of(step.wait_for)

    def files(self, wildcards: Any) -> list[str]:
        """The user's files. They count by their content, so their age says nothing."""
        step = self._step(wildcards.step)
        if not self.snakemake.is_main:  # The job itself checks that they are as planned.
            return []
        return [ancient(str(path)) for path in self._files_of(step)]

    def threads(self, wildcards: Any) -> int:
        return int(request_of(self._step(wildcards.step))["threads"])

    def steps_under_way(self) -> str:
        """A pattern for those that SLURM jobs of an earlier command are still to finish."""
        return "|".join(re.escape(job.step.name) for job in self._jobs) or _MATCHES_NOTHING

    # For the rules of targets.

    @functools.cached_property
    def experiments(self) -> str:
        """A pattern for their names. Other folders of `results/` are free for the user's rules."""
        names = "|".join(map(re.escape, experiment_names()))
        return f"(?:{names})(?:{SEPARATOR}[^/]+)?"

    def made_inputs(self, wildcards: Any) -> list[str]:
        return self._made_inputs[wildcards.name]

    def all_steps(self, wildcards: Any) -> list[str]:
        """In order. Given only the last, Snakemake's stack overflows on a long chain."""
        target = self._target(wildcards.name)
        further = (
            step for each in self._preparer.sources_to_publish(target) for step in each.steps
        )
        return self._outputs_of(step.folder for step in (*target.steps, *further))

    def members(self, wildcards: Any) -> list[str]:
        return [self._done(each) for each in self._target(wildcards.name).members]

    def steps_to_milestone(self, wildcards: Any) -> list[str]:
        build = self._target(wildcards.name).build
        known = {each.file: folder for folder, each in build.milestones.items()}
        if wildcards.file not in known:
            advice = "Its settings give it no such target."
            if known:
                advice = f"Its settings go as far as {list(known)[-1]}."
            sys.exit(f"Experiment {wildcards.name} has no {wildcards.file}. {advice}")
        last = known[wildcards.file]
        if not self._is_settled(last) or is_milestone_stale(build, last):
            self._force([build.folder / wildcards.file])
        return self._outputs_of(build.own[: build.own.index(last) + 1])

    def published_with_model(self, wildcards: Any) -> list[str]:
        target = self._target(wildcards.name)
        if not any(MODEL_FILE in s.outputs and not s.is_intermediate for s in target.plan.own):
            sys.exit(f"Experiment {wildcards.name} makes no {MODEL_FILE}.")
        return [self._done(target)]

    def refuse(self, wildcards: Any) -> list[str]:
        """For a `done` of no experiment. Planning says what is wrong with its name."""
        self._target(wildcards.name)
        return []

    # For Snakemake's handlers.

    def on_start(self) -> None:
        if self.snakemake.submits_to_slurm:
            # Logging out must leave the jobs alone. Ctrl-C still cancels them.
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            slurm.keep_configuration_for_jobs()
            # Jobs read step.json, and the plugin would pass the overrides through a shell.
            self.snakemake.hide_config_from_jobs()
        else:
            end_children_once(self._interrupted)
        note_requests_to_stop(self._interrupted)
        self.snakemake.hide(lambda each: _JOB_HAS_TOLD_ITS_CAUSE.search(each.getMessage()))
        self.snakemake.hide(
            lambda each: self._interrupted.is_set() and each.levelno >= logging.ERROR
        )

    def on_error(self) -> None:
        causes = causes_of_failure(self._preparer, self._started) if self._asked_for else {}
        if self._interrupted.is_set() or not causes:
            told = how_to_resume() if self._interrupted.is_set() else ""
        else:
            builds = [each.build for each in self._preparer.targets.values()]
            told = last_words_of_failure(causes, publish_the_unfinished(builds), self._preparer)
            self.on_success()
        if told:
            self.snakemake.hide(lambda _: True)  # It would go on to say only that a job failed.
            atexit.register(print, told, file=sys.stderr)

    def on_success(self) -> None:
        targets = (self._preparer.targets.get(name) for name in self._asked_for)
        print(closing_words(each.build for each in targets if each), end="")

    @functools.cached_property
    def _jobs(self) -> list[slurm.Job]:
        try:
            return slurm.jobs() if self.snakemake.is_main else []
        except slurm.SlurmError as error:  # A step that runs twice waits for its lock.
            logger.warning(f"Warning: {error}")
            return []

    @functools.cached_property
    def _choices(self) -> Choices:
        """Other keys of the config are for the user's rules, unless they were only typed."""
        wanted = {*CONFIG_KEYS, *self.snakemake.undeclared_config}
        config = {key: value for key, value in self._config.items() if key in wanted}
        return choices_from(config, list(self.snakemake.typed_config))

    @functools.cached_property
    def _preparer(self) -> Preparer:
        snakemake = self.snakemake
        rules, files = snakemake.forced() if snakemake.is_main else (set(), set())
        snakemake.leave_to_the_store(self._is_paddocks)
        snakemake.drop_default_rate_limit()
        if snakemake.is_main:
            known, commands = self._work_by_command, snakemake.commands()
            note_work_of_rules({rule: known[e] for rule, e in commands.items() if e in known})

        def is_forced(step: Step) -> bool:
            kind = step.kind if step.has_job else "collect"  # New collectors need a new dataset.
            return kind in rules or bool(files and files & set(map(str, step.output_files)))

        def may_redo(target: Target) -> bool:
            """Forcing one of the user's own rules is no consent to train again."""
            folders = {each.build.folder for each in target.with_members()}
            steps = (step for each in target.with_members() for step in each.steps)
            is_named = "publish" in rules or any(Path(each).parent in folders for each in files)
            return snakemake.touches or is_named or any(map(is_forced, steps))

        return Preparer(
            logger.warning,
            self._choices.overrides,
            writes=snakemake.is_main and snakemake.executes and not snakemake.touches,
            may_redo=may_redo,
            goes_to_slurm=lambda step: (
                snakemake.submits_to_slurm and step.has_job and not snakemake.is_local(step.kind)
            ),
            jobs=self._jobs,
            revisions=Revisions(is_forced if not snakemake.touches else lambda _: False),
        )

    def _is_paddocks(self, path: str) -> bool:
        return path.startswith(_STEP_PREFIXES) or path in self._published

    def _target(self, name: str) -> Target:
        with _exiting_on_error(name):
            if name not in self._preparer.targets:
                self._prepare(name)
            while name in self._waves:
                self._await(*self._waves[name])
                del self._waves[name]
                self._prepare(name, is_again=True)
        return self._preparer.targets[name]

    def _prepare(self, name: str, *, is_again: bool = False) -> None:
        snakemake, preparer, choices = self.snakemake, self._preparer, self._choices
        self._require_rules(plan := plan_target(name, choices, STUDIES))
        self._await_made_inputs(name, plan)
        if snakemake.touches and snakemake.executes:  # It is to mark results as up to date.
            keep(name, choices, STUDIES, _publish)
        if is_again:
            preparer.look_again(name, plan)
        known = set(preparer.targets), set(preparer.steps)
        target = preparer.prepare(name, plan)
        self._asked_for += [] if is_again else [name]

        for folder in preparer.steps.keys() - known[1]:
            self._steps[folder.name] = step = preparer.steps[folder]
            if step.has_job and not preparer.is_settled(folder):
                self._force(step.output_files)
        for each in (preparer.targets[name] for name in preparer.targets.keys() - known[0]):
            build = each.build
            files = [*_PUBLISHED, *(milestone.file for milestone in build.milestones.values())]
            self._published.update(str(build.folder / file) for file in files)
            if not preparer.is_current(each):
                self._force(build.folder / file for file in _PUBLISHED)
        if snakemake.executes and plan.members:  # One failure must not stop the other runs.
            snakemake.keep_going()
        cores = None if snakemake.submits_to_slurm else snakemake.cores
        if not is_again and (told := forecast(name, target.plan, cores, preparer.steps)):
            logger.warning(told)
        if trials := awaited_trials(plan):
            self._note_wave(name, [self._done(preparer.targets[each]) for each in trials])

    def _note_wave(self, name: str, trials: list[str]) -> None:
        """A search is planned further once these are done."""
        flag = f"{name}{SEPARATOR}after-{len(trials)}-trials"
        if flag in self._made_inputs:
            raise PaddockError(
                "Code or data has changed during the search. Repeat the command to run the older "
                f"trials again, or accept them with `paddock keep {name}`."
            )
        self._waves[name] = flag, trials
        self._force([STORE / "inputs" / flag])

    def _require_rules(self, plan: Plan) -> None:
        kinds = {step.kind for step in _steps_behind(plan) if step.has_job}
        if unknown := sorted(kind for kind in kinds if not self.snakemake.has_rule(kind)):
            raise InputError(
                f"No rule makes its steps {', '.join(unknown)}. Include the study's rule file in "
                "the Snakefile. `paddock init NEW_FOLDER` writes those of all built-in studies."
            )
        for path in {path for step in _steps_behind(plan) for path in step.inputs}:
            if not (path.exists() or self.snakemake.has_rule_for(path)):
                raise InputError(f"Setting 'inputs': there is no {path}, and no rule makes it.")

    def _await_made_inputs(self, name: str, plan: Plan) -> None:
        files = {path for step in _steps_behind(plan) for path in self._files_of(step)}
        if made := sorted(map(str, filter(self.snakemake.has_rule_for, files))):
            if not (flag := STORE / "inputs" / name).exists():
                self._force([flag])
            self._await(name, made)

    def _await(self, flag: str, files: list[str]) -> None:
        """Until they are made, this raises. Snakemake then calls the input function again."""
        self._made_inputs[flag] = files
        self._checkpoints.made_inputs.get(name=flag)

    def _files_of(self, step: Step) -> list[Path]:
        """A setting that names another experiment's file means that file as it is now."""
        named = [*step.declared, *step.modules]
        return [
            *(path for path in named if not self._published_file.match(str(path))),
            *step.inputs,
        ]

    @functools.cached_property
    def _published_file(self) -> re.Pattern[str]:
        return re.compile(f"{RESULTS}/(?:{self.experiments}|{'|'.join(HOMES)})/")

    def _force(self, files: Iterable[Path]) -> None:
        if self.snakemake.is_main and not self.snakemake.touches:
            self.snakemake.force(files)

    def _step(self, name: str) -> Step:
        """From the plan, or else from the store, as inside a SLURM job."""
        if not (self._steps or self.snakemake.is_main):
            self._set_up_in_job()
        if name not in self._steps:
            found = [RESULTS / home / name for home in HOMES if (RESULTS / home / name).exists()]
            if not found:
                sys.exit(f"There is no step {name}. Ask for an experiment: results/NAME/done")
            self._steps[name] = Step.load(found[0])
        return self._steps[name]

    def _set_up_in_job(self) -> None:
        self.snakemake.leave_to_the_store(self._is_paddocks)  # Or it would redo an upstream step.
        if self.snakemake.is_in_batch_script:
            # SIGTERM can deadlock it, and without cgroups SLURM loses sight of an orphan.
            die_with(os.getppid())

    def _is_settled(self, folder: Path) -> bool:
        if self._asked_for and folder in self._preparer.steps:
            return self._preparer.is_settled(folder)
        return self._step(folder.name).is_finished()

    def _outputs_of(self, folders: Iterable[Path]) -> list[str]:
        """The age of a finished step says nothing, since its key has fixed its content."""
        steps = (self._step(folder.name) for folder in dict.fromkeys(folders))
        return [
            ancient(str(path)) if self._is_settled(step.folder) else str(path)
            for step in steps
            if step.has_job
            for path in step.output_files
        ]

    def _done(self, target: Target) -> str:
        done = str(target.build.folder / "done")
        return ancient(done) if self._preparer.is_current(target) else done

    def _resource(self, key: str) -> Callable[[Any], Any]:
        return lambda wildcards: request_of(self._step(wildcards.step)).get(key)


_STEP_PREFIXES = tuple(f"{RESULTS / home}/" for home in HOMES)
_PUBLISHED = ("done", "metrics.json", "manifest.json", "index.html", MODEL_FILE)


def _steps_behind(plan: Plan) -> Iterator[Step]:
    for each in (*plan.members.values(), *plan.sources.values()):
        yield from _steps_behind(each)
    yield from (*plan.shared, *plan.own)


def _publish(build: Build) -> None:
    from paddock.report.publishing import publish  # Jinja and PIL are slow to load.

    publish(build)


@contextlib.contextmanager
def _exiting_on_error(name: str) -> Iterator[None]:
    """Snakemake would bury an exception's message under a traceback."""
    try:
        yield
    except (PaddockError, OSError) as error:
        sys.exit(f"Error in results/{name}:\n{explain(error)}")
