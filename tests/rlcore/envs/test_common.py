import pytest
import torch
from tensordict import TensorDict

from rlcore.data import Bounded, Categorical, Composite, Unbounded
from rlcore.envs import EnvBase, check_env_specs

from ..support import Counter, assert_same, recurrent_policy, seeded


def column(data, *key):
    return data[key].squeeze(-1).tolist()


def test_a_rollout_stops_when_the_episode_ends_and_fills_in_terminated():
    data = Counter(3).rollout(10)

    assert data.names == ["time"]
    assert column(data, "count") == [0, 1, 2]
    assert column(data, "next", "terminated") == [False, False, True]


@pytest.mark.usefixtures("tensordict_api")
def test_only_the_env_that_finished_is_reset():
    env, seen = Counter([2, 9]), []
    data = env.rollout(4, lambda td: env.rand_action(seen.append(column(td, "count")) or td), break_when_any_done=False)

    assert column(data, "next", "count") == [[1, 2, 1, 2], [1, 2, 3, 4]]
    assert seen == [[0, 0], [1, 1], [0, 2], [1, 3]]
    assert not data["done"].any()


def test_envs_that_finish_early_repeat_their_last_step_until_all_are_done():
    data = Counter([1, 3]).rollout(9, break_when_all_done=True)

    assert column(data, "next", "count") == [[1, 1, 1], [1, 2, 3]]
    assert column(data, "next", "done") == [[True, True, True], [False, False, True]]


def test_a_real_ending_survives_set_truncated():
    data = Counter([2, 9]).add_truncated_keys().rollout(2, set_truncated=True)

    assert column(data, "next", "terminated") == [[False, True], [False, False]]
    assert column(data, "next", "truncated") == column(data, "next", "done") == [[False, True], [False, True]]


def test_a_rollout_carries_on_from_a_tensordict_without_changing_it():
    env = Counter(9)
    start = env.step_mdp(env.rollout(2)[-1])

    assert column(env.rollout(2, auto_reset=False, tensordict=start), "count") == [2, 3]
    assert "next" not in start


def test_a_recurrent_policy_gets_its_state_back():
    env = Counter(9)
    data = env.rollout(3, recurrent_policy(env))
    assert (column(data, "hidden"), column(data, "calls")) == ([0, 1, 2], [1, 2, 3])


def test_a_plain_module_is_given_the_observations():
    class Policy(torch.nn.Module):
        def forward(self, count):
            return count.expand(2) / 10

    assert Counter(2).rollout(5, Policy())["action"][1].tolist() == pytest.approx([0.1, 0.1])


def test_actions_are_replayed_into_out():
    actions = torch.rand(2, 2)
    out = Counter(9).fake_tensordict().expand(2).clone()

    assert Counter(9).rollout(5, actions=actions, out=out) is out
    assert torch.equal(out["action"], actions)


def test_the_fake_tensordict_has_the_form_of_a_step():
    env = Counter([2, 3])
    assert_same(env.fake_tensordict(), env.rand_step(env.reset()).apply(torch.zeros_like))


@pytest.mark.parametrize("moved_later", [False, True])
def test_specs_and_steps_are_on_the_envs_device(device, moved_later):
    env = Counter([2, 3]).to(device) if moved_later else Counter([2, 3], device=device)
    record = env.rand_step(env.reset())

    tensors = [*record.values(True, True), *env.step_mdp(record).values(), *env.fake_tensordict().values(True, True)]
    assert {item.device.type for item in [*tensors, *env.specs.values(True, True)]} == {device.type}


def test_set_seed_returns_the_seed_for_the_next_env():
    env = Counter()
    assert (env.set_seed(0), env.seed, env.set_seed(5, static_seed=True)) == (795726461, 0, 5)


def test_a_spec_edited_in_place_takes_effect():
    env = Counter()
    env.rollout(1)
    env.full_done_spec["truncated"] = Categorical(2, (1,), dtype=torch.bool)
    assert ("next", "truncated") in env.rollout(1)


def test_an_unbatched_spec_is_expanded_to_the_batch():
    env = Counter([2, 3])
    env.action_spec_unbatched = Categorical(5)
    assert (env.action_spec, env.action_spec_unbatched) == (Categorical(5, (2,)), Categorical(5))


class Stateless(EnvBase):
    batch_locked = False

    def __init__(self):
        super().__init__()
        self.observation_spec = self.state_spec = Composite(x=Unbounded(()))
        self.action_spec, self.reward_spec = Bounded(-1, 1, 1), Unbounded(1)

    def _reset(self, tensordict):
        shape = () if tensordict is None else tensordict.shape
        return TensorDict(x=torch.zeros(shape), batch_size=shape)

    def _step(self, tensordict):
        x = tensordict["x"] + tensordict["action"].squeeze(-1)
        return TensorDict(x=x, reward=-x, batch_size=tensordict.shape)

    def _set_seed(self, seed):
        pass


def test_a_stateless_env_takes_any_batch():
    check_env_specs(Stateless())
    data = Stateless().rollout(3, tensordict=TensorDict(batch_size=[5]))
    assert data["next", "reward"].shape == data["next", "done"].shape == data["action"].shape == (5, 3, 1)


class Agents(EnvBase):
    """Two agents with their own flags, who finish after one step and after three."""

    def __init__(self):
        super().__init__()
        self.observation_spec = Composite(agents=Composite(age=Unbounded((2, 1)), shape=[2]))
        self.done_spec = Composite(agents=Composite(done=Categorical(2, (2, 1), dtype=torch.bool), shape=[2]))

    def _reset(self, tensordict):
        return self.observation_spec.zero()

    def _step(self, tensordict):
        age = tensordict["agents", "age"] + 1
        return TensorDict(agents=TensorDict(age=age, done=age >= torch.tensor([[1], [3]]), batch_size=[2]))

    def _set_seed(self, seed):
        pass


def test_nested_flags_reset_only_their_own_agents():
    check_env_specs(Agents())
    data = Agents().rollout(4, break_when_any_done=False)

    assert column(data, "agents", "age") == [[0, 0], [0, 1], [0, 2], [0, 0]]
    assert data["agents"].batch_size == (4, 2)


def test_flags_at_the_root_overrule_nested_ones():
    env = Agents()
    env.full_done_spec["done"] = Categorical(2, (1,), dtype=torch.bool)
    assert (env.reset_keys, len(env.rollout(5))) == (["_reset"], 5)


def test_an_episode_that_is_over_at_once_must_be_allowed():
    class Over(Counter):
        def _reset(self, tensordict):
            return super()._reset(tensordict).set("done", torch.ones(1, dtype=torch.bool))

    with pytest.raises(RuntimeError, match="allow_done_after_reset=True"):
        Over().reset()
    assert Over(allow_done_after_reset=True).reset()["terminated"]


def test_the_same_seed_gives_the_same_rollout():
    assert_same(seeded(Counter()).rollout(3), seeded(Counter()).rollout(3))


@pytest.mark.parametrize(
    ("misuse", "error", "message"),
    [
        (lambda env: env.step(env.reset()), KeyError, "Have the policy write the action"),
        (lambda env: env.step(TensorDict(action=torch.ones(3))), ValueError, r"shape \(3,\), and the env expects \(2,"),
        (lambda env: env.step(TensorDict(batch_size=[4])), RuntimeError, "batch size"),
        (lambda env: env.step(torch.ones(2)), TypeError, "Pass a TensorDict"),
        (lambda env: env.rollout(0), ValueError, "at least one step"),
        (lambda env: env.rollout(2, auto_reset=False), ValueError, "Pass tensordict"),
        (lambda env: env.rollout(2, lambda td: torch.ones(2)), TypeError, "TensorDictModule"),
        (lambda env: env.rollout(2, set_truncated=True), RuntimeError, "add_truncated_keys"),
        (lambda env: env.rollout(2, set_state=True), NotImplementedError, "does not support set_state"),
        (lambda env: type(env)(run_type_checks=True), NotImplementedError, "does not support run_type_checks"),
    ],
)
def test_a_mistake_gets_advice(misuse, error, message):
    with pytest.raises(error, match=message):
        misuse(Counter())


def test_a_spec_can_be_set_through_output_spec():
    env = Counter()
    env.output_spec["full_reward_spec"] = Composite(score=Unbounded(1))
    assert env.reward_keys == ["score"]


def test_the_batch_size_can_be_set_before_the_specs():
    env = Stateless.__new__(Stateless)
    EnvBase.__init__(env)
    env.batch_size = [4]
    assert env.full_done_spec["done"].shape == (4, 1)


def test_text_follows_a_partial_reset():
    class Named(Counter):
        def _reset(self, tensordict):
            return super()._reset(tensordict).set_non_tensor("phase", "new")

        def _step(self, tensordict):
            return super()._step(tensordict).set_non_tensor("phase", "old")

    env = Named([1, 9])
    _, following = env.step_and_maybe_reset(env.rand_action(env.reset()))
    assert [row["phase"] for row in following] == ["new", "old"]


def test_a_function_that_wanted_a_tensordict_is_told_how_to_get_one():
    env = Counter()
    with pytest.raises(TypeError, match="name its argument td or tensordict"):
        env.rollout(1, lambda step: env.rand_action(step))
    assert len(env.rollout(1, lambda step: env.rand_action(step), trust_policy=True)) == 1


def passing_on(**options):
    class PassingOn(Counter):
        def __new__(cls, *args, **kwargs):
            return super().__new__(cls, *args, **kwargs, **options)

    return PassingOn


def test_a_subclass_may_pass_its_arguments_on_to_new():
    env = passing_on()(2, device="cpu")
    assert column(env.rollout(5), "count") == [0, 1]
    assert env.batch_locked
    assert not passing_on(_batch_locked=False)().batch_locked


def test_new_refuses_what_it_would_pass_over():
    with pytest.raises(NotImplementedError, match="_inplace_update"):
        passing_on(_inplace_update=True)()
    with_class_specs = passing_on()
    with_class_specs._output_spec = Composite()
    with pytest.raises(NotImplementedError, match="_output_spec"):
        with_class_specs()
