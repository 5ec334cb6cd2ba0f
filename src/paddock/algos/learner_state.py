"""All that a learner keeps in its attributes. What cannot be saved is refused, and never lost."""

import contextlib
import functools
import io
import logging
import re
from collections.abc import Iterable, Iterator
from enum import Enum
from numbers import Number
from pathlib import PurePath
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import torch
from gymnasium import Space
from pydantic import BaseModel
from torch import nn

from paddock.algos.learner import Learner
from paddock.algos.replay import ReplayBuffer
from paddock.algos.vector_env import VectorEnv
from paddock.envs.held_objects import HeldObjects, has_state_dict
from paddock.envs.held_state import MOST_ITEMS_OF_STATE_DICT, HeldState
from paddock.envs.plain_values import NotPlain, TooLarge, TreeWriter, can_overwrite
from paddock.errors import InputError
from paddock.training.ranks import Ranks

_SAVED_APART = VectorEnv, ReplayBuffer, Ranks
_WITHOUT_STATE = (
    *(BuiltinFunctionType, FunctionType, MethodType, ModuleType, functools.partial, np.ufunc, type),
    *(bytes, Enum, frozenset, Number, np.generic, PurePath, range, re.Pattern, slice, tuple),
    *(BaseModel, io.IOBase, logging.Logger, np.dtype, Space, torch.device, torch.dtype),
    *(torch.distributions.Distribution, torch.utils.hooks.RemovableHandle),
)


_OF_EVERY_MODULE = frozenset(vars(nn.Module())) - {"training"}


class _PlainAttributes:
    """Those of a module of the user's that its `state_dict` leaves out, such as an optimiser."""

    def __init__(self, module: nn.Module) -> None:
        self.__dict__ = module.__dict__


def _is_the_users(module: nn.Module) -> bool:
    """torch's own layers keep caches in their attributes."""
    libraries = [e for e in type(module).__mro__ if e.__module__.startswith(("torch.", "paddock."))]
    return type(module) not in libraries and set(libraries) <= {nn.Module, nn.Sequential}


class _Held(HeldObjects):
    """An instance of any Python class is searched, as a library's buffer may be one."""

    _left_out = frozenset({"logged", "averaged", "settings", "device", "seed"})

    def __init__(self, learner: Learner) -> None:
        self._views: dict[int, _PlainAttributes] = {}
        super().__init__([learner])

    def is_helper(self, kind: Any) -> bool:
        is_python = kind.__new__ is object.__new__ or kind.__name__ == "SimpleNamespace"
        is_leaf = issubclass(kind, (*_SAVED_APART, *_WITHOUT_STATE))
        return has_state_dict(kind) or (is_python and not is_leaf)

    def attributes_of(self, helper: Any) -> dict[str, Any]:
        left_out = _OF_EVERY_MODULE if isinstance(helper, _PlainAttributes) else ()
        return {k: v for k, v in super().attributes_of(helper).items() if k not in left_out}

    def _parts_of(self, held: Any) -> Iterable[tuple[Any, Any]]:
        if not isinstance(held, nn.Module):
            return super()._parts_of(held)
        own = ((name, each) for name, each in held.named_modules() if _is_the_users(each))
        return [(name, self._views.setdefault(id(e), _PlainAttributes(e))) for name, e in own]


class LearnerState(HeldState):
    """Made after `setup`."""

    def __init__(self, learner: Learner) -> None:
        super().__init__(_Held(learner))
        self._name, by_path = type(learner).__name__, self._held.by_path
        self._with_state_dict = [
            e for e in self._with_state_dict if by_path[e] is not learner.agent
        ]
        self._containers = [path for path, each in by_path.items() if can_overwrite(each)]
        for path, each in by_path.items():
            is_known = isinstance(each, (*_SAVED_APART, *_WITHOUT_STATE, np.ndarray))
            if not (is_known or can_overwrite(each) or self._held.is_helper(type(each))):
                raise self._refusal(path, f"a {type(each).__name__}")

    def held(self, kind: Any) -> dict[str, Any]:
        """Those of a class that the learner has held since `setup`, by their paths."""
        return {path: each for path, each in self._held.by_path.items() if isinstance(each, kind)}

    def save(self) -> dict[str, Any]:
        writer, changes = TreeWriter(self._held), []
        for path in self._containers:
            with self._blaming(path):
                tree = writer.write(
                    self._held.by_path[path], MOST_ITEMS_OF_STATE_DICT, content=True
                )
                changes.append(["content", path, tree])
        for path, name, value in self._changed_attributes():
            with self._blaming(f"{path}.{name}"):
                changes.append(
                    ["attribute", path, name, writer.write(value, MOST_ITEMS_OF_STATE_DICT)]
                )
        modes = [each.training for each in self._modules()]
        return {"changes": changes + self._state_dicts(writer), "training": modes}

    def load(self, saved: dict[str, Any], gpu: str | None = None) -> None:
        super().load(saved, gpu)
        for module, is_training in zip(self._modules(), saved.get("training", ()), strict=False):
            module.training = is_training

    def _modules(self) -> list[nn.Module]:
        return [each for network in self.held(nn.Module).values() for each in network.modules()]

    @contextlib.contextmanager
    def _blaming(self, path: str) -> Iterator[None]:
        try:
            yield
        except TooLarge:
            raise InputError(
                f"In {self._name}, {_as_code(path)} holds over 1 GB or 10 million items, which is "
                "too much to copy for each checkpoint. Use paddock.ReplayBuffer."
            ) from None
        except NotPlain as error:
            raise self._refusal(path, str(error)) from None

    def _refusal(self, path: str, what: str) -> InputError:
        return InputError(
            f"In {self._name}, {_as_code(path)} holds {what}, which cannot be saved. Make networks "
            "and optimisers in `setup`. Keep anything else in a local variable, or in an object "
            "with state_dict and load_state_dict."
        )


def _as_code(path: str) -> str:
    return ".".join(["self", *filter(None, path.split(".")[1:])])
