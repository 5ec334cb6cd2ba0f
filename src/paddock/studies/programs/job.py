"""The job that runs the user's programs, on one node or several."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from paddock.errors import InputError
from paddock.runtime.gpus import reserve_gpus
from paddock.runtime.hub import RENDEZVOUS_PORTS, work_across_nodes
from paddock.runtime.member import WorkerSpecs
from paddock.runtime.progress import ProgressDisplay
from paddock.runtime.spec import ProcessSpec
from paddock.runtime.supervised import supervisor_for
from paddock.runtime.supervisor import Supervisor
from paddock.store import dependencies, recording
from paddock.store.builds import LINKS
from paddock.store.locks import lock
from paddock.store.steps import RESULTS, Result, Step, key_name
from paddock.studies.programs.checkpoints import NUMBER, Checkpoints
from paddock.studies.programs.kinds import Programs
from paddock.studies.programs.layout import Copy, Layout, in_setting
from paddock.studies.programs.outputs import collect_outputs
from paddock.studies.programs.placeholders import Value
from paddock.studies.programs.program import Program, matching
from paddock.studies.programs.settings import ProgramsSettings

Rendezvous = tuple[str, int]


def run_programs(step: Step) -> Result:
    settings, layout = _layout_of(step, node=0)
    output = _output_folder(step, settings)
    folders = [Path(each).parent for each in checkpoint_files(layout, settings)] or [output]
    for folder in (output, *folders):
        folder.mkdir(parents=True, exist_ok=True)
    _record_what_commands_name(step, settings, written_to=[output, *folders])
    with _owning(step, folders[0]) if settings.output_folder else contextlib.nullcontext():
        if step.site.nodes > 1:
            work_across_nodes(step)
        else:
            with supervisor_for(step) as supervisor:
                _work_alone(step, supervisor)
    return Result(digest="")  # What they have made is for the next step to find.


def _record_what_commands_name(
    step: Step, settings: ProgramsSettings, written_to: list[Path]
) -> None:
    """Python records what it reads. Of other programs, only the command's words are known."""
    recording.stop_watching_files()
    recording.start_recording(step, ignored=written_to)
    layout, named = _layout_of(step, node=0)[1], []
    for copy in layout.fill(range, lambda count: ["0"] * count, lambda _: ""):
        fill = layout.placeholders_of(copy, changing_placeholders(str, str, ("", 0)))
        folder = Program(copy, fill, settings, Path()).folder
        named += [folder / word.rpartition("=")[2] for word in fill.words(copy.group.command)]
    results = [*map(Path, layout.common.words([settings.metrics or ""]))]
    results += matching(layout.common.words(settings.publish))
    read = [
        path
        for path in dict.fromkeys(named)
        if os.path.isfile(path)  # noqa: PTH113 - unlike Path's, it takes a word of any length.
        and not any(path.absolute().is_relative_to(each.absolute()) for each in written_to)
    ]
    dependencies.note_files(step, read, written=[each for each in results if each.name])


@contextlib.contextmanager
def _owning(step: Step, folder: Path) -> Iterator[None]:
    """A folder of the user's is named by no hash, so other settings could spoil the run in it."""
    note, name = folder / ".paddock-step", f"{step.experiment_folder.name}/{step.folder.name}"
    with lock(folder):
        if note.exists() and _step_named(note.read_text()) != step.folder.name:
            raise InputError(
                f"{folder} holds a run with other settings or code ({note.read_text()}). To "
                "start afresh, unset output_folder. To carry that run on with these, delete "
                f"{note}."
            )
        note.write_text(name)
        yield


def _step_named(note: str) -> str:
    """By way of the experiment's link, which also knows the names of an earlier paddock."""
    experiment, _, name = note.partition("/")
    return (RESULTS / experiment / LINKS / name).resolve().name


def collect(step: Step) -> Result:
    [programs] = step.earlier("programs")
    return collect_outputs(step.folder, _layout_of(programs, node=0)[1].common, **step.settings)


def _work_alone(step: Step, supervisor: Supervisor) -> None:
    node, display = _Node(step, supervisor, 0), ProgressDisplay(step)
    specs = node.specs(
        node.copies, ("localhost", supervisor.reservations.ports(RENDEZVOUS_PORTS)[0])
    )
    for spec in specs:
        supervisor.add(spec)
    supervisor.wait_for(
        *(spec.name for spec in specs if spec.finishes), on_tick=display.show_if_due
    )


def launch_workers(step: Step, supervisor: Supervisor, index: int) -> WorkerSpecs:
    node = _Node(step, supervisor, index)
    in_lockstep = [copy for copy in node.copies if copy.group_name in node.settings.lockstep_groups]
    for spec in node.specs((copy for copy in node.copies if copy not in in_lockstep), None):
        supervisor.add(spec)

    def meet(variables: Mapping[str, str]) -> Sequence[ProcessSpec]:
        return node.specs(in_lockstep, (variables["MASTER_ADDR"], int(variables["MASTER_PORT"])))

    return meet


def checkpoint_files(layout: Layout, settings: ProgramsSettings) -> list[str]:
    with in_setting("checkpoints.files"):
        return layout.common.words(
            [e.replace("{number}", NUMBER) for e in settings.checkpoints.files]
        )


def changing_placeholders(
    checkpoint: Value, crashed: Value, rendezvous: Rendezvous | None, node: int = 0
) -> dict:
    """Those that differ from one start to the next."""
    changing = {"checkpoint": checkpoint, "crashed": crashed}
    if rendezvous:
        host, port = rendezvous
        changing |= {"meeting.host": host, "meeting.port": str(port)}
        changing["meeting.second_port"] = str(port + 1)
        # torchrun hosts the rendezvous only if it knows the address for its own. It does not where
        # /etc/hosts gives the hostname 127.0.1.1, but it always knows localhost.
        changing["meeting.torchrun_host"] = host if node else "localhost"
    return changing


def _output_folder(step: Step, settings: ProgramsSettings) -> Path:
    return (settings.output_folder or step.folder / "output").absolute()


def _layout_of(step: Step, node: int) -> tuple[ProgramsSettings, Layout]:
    settings = ProgramsSettings.parse({**step.details_as(Programs).settings, "site": step.site})
    name = step.experiment_folder.name
    return settings, Layout(settings, name, _output_folder(step, settings), node)


class _Node:
    def __init__(self, step: Step, supervisor: Supervisor, index: int) -> None:
        self.settings, self._layout = settings, layout = _layout_of(step, index)
        self._supervisor, self._index, reservations = supervisor, index, supervisor.reservations
        made = {folder.with_name(key_name(folder)): folder for folder in step.after["routes"]}
        planned = step.details_as(Programs).route_files
        routes = [(made.get(each.parent, each.parent) / each.name).absolute() for each in planned]
        self.copies = layout.fill(
            functools.partial(reservations.ports, node=index, nodes=step.site.nodes),
            functools.partial(reserve_gpus, step.site, reservations),
            lambda rank: str(routes[rank]),
        )
        self._checkpoints = Checkpoints(
            checkpoint_files(layout, settings),
            step.folder,
            reports=index == 0,
            is_adopted=settings.output_folder is not None,
        )
        folders = {each.parent for each in routes}
        self._paths = [*layout.paths.values(), _output_folder(step, settings), *folders]

    def specs(self, copies: Iterable[Copy], rendezvous: Rendezvous | None) -> list[ProcessSpec]:
        specs = []
        for copy in copies:
            changing = changing_placeholders(
                self._checkpoint, self._crashed(copy), rendezvous, self._index
            )
            fill = self._layout.placeholders_of(copy, changing)
            program = Program(copy, fill, self.settings, self._supervisor.log_of(copy.name))
            program.require_program()
            specs.append(program.spec(self._checkpoints.progress, self._paths))
        return specs

    def _checkpoint(self) -> list[str]:
        word = self._checkpoints.newest() or self.settings.checkpoints.none
        return [] if word is None else [str(word)]

    def _crashed(self, copy: Copy) -> Callable[[], str]:
        """A client also answers for the server that it restarts with."""
        label = copy.group.together
        own = {copy.name, *(e.name for e in copy.after if label and e.group.together == label)}
        return lambda: str(bool(own & self._supervisor.culprits))
