"""A pool that is stepped as a whole, and gives its observations as a vector environment does."""

from paddock.envs.layout import RowLayout
from paddock.envs.pool import Pool


class SteppedPool(Pool):
    def reset(self, seed):
        observations, infos = super().reset(seed)
        self._layout, self._slot = RowLayout(self.observation_space), 0
        self.share(self._layout, self._layout.pack(observations))
        return observations, infos

    def send(self, actions):
        self._slot = 1 - self._slot
        self.begin_step(self.whole, actions, self._slot)

    def step(self, actions):
        self.send(actions)
        outcome = self.finish_step(self.whole)
        return self._layout.unpack(self.rows[self._slot].copy()), *outcome

    def state(self):
        return [self.snapshot(), self.rows[self._slot].copy()]

    def take_over(self, state):
        if not hasattr(self, "rows"):
            self.reset(seed=99)
        self._slot = 0
        self.restore(*state)
