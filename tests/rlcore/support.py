"""Small envs and policies that work with rlcore and with TorchRL alike, and a strict comparison of TensorDicts."""

from typing import ClassVar

import gymnasium
import numpy as np
import torch
from gymnasium import spaces
from tensordict import TensorDict

import rlcore.data
import rlcore.envs


def assert_same(ours, theirs):
    assert (ours.batch_size, ours.device, ours.names) == (theirs.batch_size, theirs.device, theirs.names)
    assert set(ours.keys(True)) == set(theirs.keys(True))
    for key in ours.keys(True, True):
        torch.testing.assert_close(ours[key], theirs[key], rtol=0, atol=0, msg=lambda text, key=key: f"{key}: {text}")


def seeded(env, seed=0):
    env.set_seed(seed)
    torch.manual_seed(seed)
    return env


def counter_class(envs=rlcore.envs, data=rlcore.data):
    class Counter(envs.EnvBase):
        """Counts up to `limits`, whose shape is the batch size. It sets only "done"."""

        def __init__(self, limits=3, **kwargs):
            limits = torch.tensor(limits)
            super().__init__(batch_size=limits.shape, **kwargs)
            shape = (*limits.shape, 1)
            self.limits = limits.reshape(shape).to(self.device)
            self.count = torch.zeros_like(self.limits)
            count = data.Bounded(0, 100, shape, dtype=torch.int64)
            self.observation_spec = data.Composite(count=count, shape=limits.shape)
            self.action_spec = data.Bounded(-1, 1, (*limits.shape, 2))
            self.reward_spec = data.Unbounded(shape)

        def _reset(self, tensordict, **kwargs):
            mask = None if tensordict is None else tensordict.get("_reset", None)
            self.count = torch.zeros_like(self.count) if mask is None else self.count * ~mask
            return TensorDict(count=self.count, batch_size=self.batch_size)

        def _step(self, tensordict):
            self.count = self.count + 1
            reward, done = tensordict["action"].sum(-1, keepdim=True), self.count >= self.limits
            return TensorDict(count=self.count, reward=reward, done=done, batch_size=self.batch_size)

        def _set_seed(self, seed):
            self.seed = seed

    return Counter


Counter = counter_class()


class Toy(gymnasium.Env):
    """Observes samples of any space, ends at random, and remembers the actions that it got."""

    metadata: ClassVar = {"render_modes": ["rgb_array"]}

    def __init__(self, observation_space=None, action_space=None, render_mode=None, end_chance=0.2):
        self.observation_space = spaces.Box(-1, 1, (2,)) if observation_space is None else observation_space
        self.action_space = spaces.Discrete(3) if action_space is None else action_space
        self.render_mode, self.end_chance, self.received = render_mode, end_chance, []

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if seed is not None:
            self.observation_space.seed(seed)
        self.options = options
        return self.observation_space.sample(), {}

    def step(self, action):
        assert action in self.action_space
        self.received.append(action)
        reward = spaces.flatten(self.action_space, action).cumsum().sum()
        terminated, truncated = self.np_random.random(2) < self.end_chance / 2
        return self.observation_space.sample(), float(reward), bool(terminated), bool(truncated), {}

    def render(self):
        return np.full((4, 5, 3), len(self.received) % 256, np.uint8)


def nested_space():
    arm = spaces.Dict(angle=spaces.Box(0, 1, ()), switches=spaces.MultiBinary(3))
    return spaces.Dict(arm=arm, mode=spaces.Discrete(4), speed=spaces.Box(-np.inf, np.inf, (2,)))


def recurrent_policy(env):
    """Acts at random, keeps a note at the root, and passes a hidden state on through "next"."""

    def policy(data: TensorDict):
        data.update(env.full_action_spec.rand())
        data["hidden"] = data.get("hidden", torch.zeros(*data.shape, 1))
        data["next", "hidden"] = data["hidden"] + 1
        data["calls"] = data.get("calls", torch.zeros(*data.shape, 1)) + 1
        return data

    return policy


def team_class(envs=rlcore.envs, data=rlcore.data):
    class Team(envs.EnvBase):
        """Two agents, with rewards and done flags of their own. It never ends."""

        def __init__(self):
            super().__init__()
            flag = data.Categorical(2, (1,), dtype=torch.bool)
            self.done_spec = data.Composite(done=flag, agents=data.Composite(done=flag.expand(2, 1), shape=[2]))
            self.observation_spec = data.Composite(agents=data.Composite(seen=data.Unbounded((2, 1)), shape=[2]))
            self.reward_spec = data.Composite(agents=data.Composite(reward=data.Unbounded((2, 1)), shape=[2]))
            self.action_spec = data.Bounded(-1, 1, (2, 1))

        def _reset(self, tensordict, **kwargs):
            return self.observation_spec.zero().update(self.full_done_spec.zero())

        def _step(self, tensordict):
            action = tensordict["action"]
            return self._reset(None).set(("agents", "seen"), action * 2).set(("agents", "reward"), action.abs())

        def _set_seed(self, seed):
            pass

    return Team


def own_transform(envs=rlcore.envs, data=rlcore.data):
    class Mirror(envs.Transform):
        """Adds the negated observation, and takes a "push" of half the action."""

        def _apply_transform(self, obs):
            return -obs

        def _inv_apply_transform(self, state):
            return state * 2

        def _reset(self, tensordict, tensordict_reset):
            return self._call(tensordict_reset)

        def transform_observation_spec(self, observation_spec):
            observation_spec["mirrored"] = observation_spec["observation"].clone()
            return observation_spec

        def transform_action_spec(self, action_spec):
            return data.Composite(push=data.Bounded(-1, 1, (1,)))

    return Mirror(["observation"], ["mirrored"], ["action"], ["push"])


def reading_class(envs=rlcore.envs):
    class Reading(envs.GymEnv):
        """Halves the action, negates the observation, doubles the reward, and calls every end a termination."""

        def read_action(self, action):
            return super().read_action(action / 2)

        def read_obs(self, observations):
            return super().read_obs(-observations)

        def read_reward(self, reward):
            return super().read_reward(reward * 2)

        def read_done(self, terminated=None, truncated=None, done=None):
            return super().read_done(terminated or truncated, False, done)

    return Reading


def counting_policy(width):
    """Carries the number of its calls at the root, in an entry that no spec declares."""

    def policy(td):
        td["calls"] = td.get("calls", torch.zeros(*td.shape, 1)) + 1
        return td.set("action", torch.zeros(*td.shape, width))

    return policy


def ending_class(envs=rlcore.envs, data=rlcore.data):
    class Ending(counter_class(envs, data)):
        """Sets "terminated" and "truncated", as Gymnasium does, and leaves the done spec alone."""

        def _step(self, tensordict):
            outcome = super()._step(tensordict).rename_key_("done", "truncated")
            return outcome.set("terminated", torch.zeros_like(outcome["truncated"]))

    return Ending
