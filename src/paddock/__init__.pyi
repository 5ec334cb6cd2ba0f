# What __init__.py loads on first use, for editors and type checkers.

from paddock.algos.agent import Agent as Agent
from paddock.algos.learner import Learner as Learner
from paddock.algos.ppo import PPO as PPO
from paddock.algos.replay import ReplayBuffer as ReplayBuffer
from paddock.algos.sac import SAC as SAC
from paddock.config.settings import ExperimentSettings as ExperimentSettings
from paddock.config.user_modules import source_files as source_files
from paddock.config.validation import Settings as Settings
from paddock.driving.scene import Scene as Scene
from paddock.driving.task.state import Event as Event
from paddock.driving.task.state import Outcome as Outcome
from paddock.errors import InputError as InputError
from paddock.errors import PaddockError as PaddockError
from paddock.figures import new_figure as new_figure
from paddock.figures import save_figure as save_figure
from paddock.files import atomic_write as atomic_write
from paddock.files import hash_json as hash_json
from paddock.runtime.heartbeat import report_progress as report_progress
from paddock.seeds import derive_seed as derive_seed
from paddock.store.needs import Needs as Needs
from paddock.store.plans import Plan as Plan
from paddock.store.plans import Planner as Planner
from paddock.store.steps import Result as Result
from paddock.store.steps import Step as Step
from paddock.studies.imitation.dataset import Dataset as Dataset
from paddock.studies.imitation.dataset import Episode as Episode
from paddock.studies.morphology.worlds.catalogue import World as World
from paddock.studies.morphology.worlds.tasks import Places as Places
from paddock.studies.morphology.worlds.tasks import Task as Task
from paddock.studies.morphology.worlds.terrain import Terrain as Terrain
from paddock.studies.neuroevolution.policies.model import Model as Model
from paddock.studies.pac_bayes.robot import Robot as Robot
from paddock.studies.presentation import Failures as Failures
from paddock.studies.presentation import Interval as Interval
from paddock.studies.presentation import Presentation as Presentation
from paddock.studies.presentation import Published as Published
from paddock.studies.presentation import Results as Results
from paddock.studies.presentation import Table as Table
from paddock.studies.study import Score as Score
from paddock.studies.study import Study as Study

__version__: str
