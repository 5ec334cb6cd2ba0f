# What __init__.py loads on first use, for editors and type checkers.

from paddock.driving.scene import Scene as Scene
from paddock.driving.task.state import Event as Event
from paddock.driving.task.state import Outcome as Outcome
from paddock.experiment.errors import InputError as InputError
from paddock.experiment.errors import PaddockError as PaddockError
from paddock.experiment.figures import new_figure as new_figure
from paddock.experiment.figures import save_figure as save_figure
from paddock.experiment.files import atomic_write as atomic_write
from paddock.experiment.files import hash_json as hash_json
from paddock.experiment.needs import Needs as Needs
from paddock.experiment.presentation import Failures as Failures
from paddock.experiment.presentation import Interval as Interval
from paddock.experiment.presentation import Presentation as Presentation
from paddock.experiment.presentation import Published as Published
from paddock.experiment.presentation import Results as Results
from paddock.experiment.presentation import Table as Table
from paddock.experiment.seeds import derive_seed as derive_seed
from paddock.experiment.settings import ExperimentSettings as ExperimentSettings
from paddock.experiment.steps import Result as Result
from paddock.experiment.steps import Step as Step
from paddock.experiment.study import Plan as Plan
from paddock.experiment.study import Planner as Planner
from paddock.experiment.study import Score as Score
from paddock.experiment.study import Study as Study
from paddock.experiment.user_modules import source_files as source_files
from paddock.experiment.validation import Settings as Settings
from paddock.imitation.dataset import Dataset as Dataset
from paddock.imitation.dataset import Episode as Episode
from paddock.learners.agent import Agent as Agent
from paddock.morphology.worlds.catalogue import World as World
from paddock.morphology.worlds.tasks import Places as Places
from paddock.morphology.worlds.tasks import Task as Task
from paddock.morphology.worlds.terrain import Terrain as Terrain
from paddock.neuroevolution.policies.model import Model as Model
from paddock.pac_bayes.robot import Robot as Robot
from paddock.supervisor.pulse import report_progress as report_progress

__version__: str
