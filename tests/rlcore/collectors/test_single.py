import pytest
import torch
from tensordict import TensorDict
from tensordict.nn import ProbabilisticTensorDictModule, TensorDictModule, TensorDictSequential

from rlcore import collectors
from rlcore.collectors import Collector, RandomPolicy
from rlcore.collectors.utils import split_trajectories
from rlcore.data import Bounded
from rlcore.envs import ExplorationType, GymEnv, GymWrapper, StepCounter, TransformedEnv

from ..support import Counter, Toy, assert_same, nested_space, recurrent_policy, seeded
from .support import actions, column, constant_policy, ids, set_weights


def test_episodes_and_their_ids_span_batches():
    collector = Collector(Counter(3), frames_per_batch=4, total_frames=12)
    batches = list(collector)
    assert len(collector) == 3
    assert [column(data, "count") for data in batches] == [[0, 1, 2, 0], [1, 2, 0, 1], [2, 0, 1, 2]]
    assert [ids(data) for data in batches] == [[0, 0, 0, 1], [1, 1, 2, 2], [2, 3, 3, 3]]
    assert batches[0].names == ["time"]
    assert collector.next() is None


def test_only_the_env_that_finished_is_reset():
    data = Collector(Counter([2, 3]), constant_policy(), frames_per_batch=10).next()
    assert column(data, "next", "count") == [[1, 2, 1, 2, 1], [1, 2, 3, 1, 2]]
    assert column(data, "note") == [[1, 2, 1, 2, 1], [1, 2, 3, 1, 2]]
    assert ids(data) == [[0, 0, 2, 2, 4], [1, 1, 1, 3, 3]]
    assert not data["action"].requires_grad


@pytest.mark.parametrize("make_policy", [lambda env: None, lambda env: RandomPolicy(env.action_spec), recurrent_policy])
@pytest.mark.parametrize("make_env", [lambda: GymEnv("CartPole-v1"), lambda: GymWrapper(Toy(nested_space()))])
def test_batches_are_a_plain_loops_steps_and_are_never_overwritten(make_env, make_policy):
    env = seeded(make_env())
    batches = list(Collector(env, make_policy(env), frames_per_batch=15, total_frames=60, track_traj_ids=False))

    env = seeded(make_env())
    policy, data, steps = make_policy(env) or env.rand_action, env.reset(), []
    policy(data.clone())
    for _ in range(60):
        record, data = env.step_and_maybe_reset(policy(data))
        steps.append(record.clone())
    assert_same(torch.cat(batches), torch.stack(steps).refine_names("time"))


def test_editing_a_batch_does_not_reach_the_next():
    collector = Collector(Counter(9), frames_per_batch=1)
    collector.next().zero_()
    assert column(collector.next(), "count") == [1]


def test_a_random_policy_draws_from_its_own_spec():
    data = Collector(Counter(), RandomPolicy(Bounded(5, 6, (2,))), frames_per_batch=4).next()
    assert data["action"].min() >= 5
    assert len(actions(Collector(Counter(), RandomPolicy(), frames_per_batch=4).next())) == 8


def test_initial_random_frames_have_the_policys_entries_as_zeros():
    with pytest.warns(UserWarning, match="init_random_frames .* rounded up to 4"):
        collector = Collector(Counter(9), constant_policy(7), frames_per_batch=2, total_frames=6, init_random_frames=3)
    batches = list(collector)
    assert [actions(data) == [7] for data in batches] == [False, False, True]
    assert column(torch.cat(batches), "note") == [0, 0, 0, 0, 5, 6]


def test_max_frames_per_traj_truncates():
    data = Collector(Counter(5), frames_per_batch=5, max_frames_per_traj=2).next()
    assert column(data, "next", "truncated") == column(data, "next", "done") == [0, 1, 0, 1, 0]
    assert not data["next", "terminated"].any()
    assert ids(data) == [0, 0, 1, 1, 2]


def test_reset_at_each_iter():
    first, second = Collector(Counter(3), frames_per_batch=4, total_frames=8, reset_at_each_iter=True)
    assert column(first, "count") == column(second, "count") == [0, 1, 2, 0]
    assert (ids(first), ids(second)) == ([1, 1, 1, 2], [3, 3, 3, 4])


def test_set_truncated_keeps_real_ends_and_lets_the_episode_go_on():
    first, second = Collector(Counter(3).add_truncated_keys(), frames_per_batch=4, total_frames=8, set_truncated=True)
    assert column(first, "next", "terminated") == [0, 0, 1, 0]
    assert column(first, "next", "truncated") == [0, 0, 0, 1]
    assert column(first, "next", "done") == [0, 0, 1, 1]
    assert (column(second, "count"), ids(second)) == ([1, 2, 0, 1], [1, 1, 2, 2])
    assert not second["done"].any()


def test_split_trajs_pads_before_postproc():
    collector = Collector(
        Counter([2, 3]), frames_per_batch=8, total_frames=16, split_trajs=True, postproc=lambda data: data[:3]
    )
    first, _ = collector
    assert column(first, "next", "count") == [[1, 2, 0], [1, 2, 0], [1, 2, 3]]
    assert column(first, "collector", "mask") == [[1, 1, 0], [1, 1, 0], [1, 1, 1]]


def test_splitting_by_done_flags_never_joins_rows():
    done = torch.tensor([[0, 1, 0], [0, 0, 0]]).bool()
    data = TensorDict({"value": torch.arange(1, 7).reshape(2, 3), ("next", "done"): done}, [2, 3])
    assert split_trajectories(data)["value"].tolist() == [[1, 2, 0], [3, 0, 0], [4, 5, 6]]
    with pytest.raises(KeyError, match="trajectory_key or done_key"):
        split_trajectories(data.select("value"))


def test_exploration_type_holds_for_the_policy_alone():
    policy = TensorDictSequential(
        TensorDictModule(lambda count: (torch.zeros(2), torch.ones(2)), ["count"], ["loc", "scale"]),
        ProbabilisticTensorDictModule(["loc", "scale"], ["action"], distribution_class=torch.distributions.Normal),
    )
    assert actions(Collector(Counter(), policy, frames_per_batch=2, exploration_type=ExplorationType.MEAN).next()) == [
        0
    ]
    for data in Collector(Counter(), policy, frames_per_batch=2, total_frames=2):
        assert len(actions(data)) == 4
        assert torch.is_grad_enabled()
        assert actions(policy(data)) == [0]


def test_reset_and_seed():
    collector = Collector(lambda limits: Counter(limits), create_env_kwargs={"limits": [9, 9]}, frames_per_batch=4)
    collector.next()
    collector.reset(1)
    data = collector.next()
    assert (column(data, "count"), ids(data)) == ([[2, 3], [0, 1]], [[0, 0], [2, 2]])
    collector.reset()
    assert ids(collector.next()) == [[3, 3], [4, 4]]
    assert collector.set_seed(4, static_seed=True) == collector.env.seed == 4


@pytest.mark.parametrize("form", [lambda policy: policy, TensorDict.from_module, lambda policy: policy.state_dict()])
def test_weights_come_in_three_forms(form):
    collector = Collector(Counter(), policy_factory=constant_policy, frames_per_batch=2)
    collector.update_policy_weights_(form(constant_policy(3)))
    assert actions(collector.next()) == [3]
    with pytest.raises(ValueError, match=r"'module.value' with shape \(3,\).*has shape \(2,\)"):
        collector.update_policy_weights_(form(constant_policy(4, ballast=1)))


def test_a_new_collector_carries_on_from_a_saved_state():
    old, new = (Collector(Counter(3), constant_policy(value), frames_per_batch=4, total_frames=8) for value in (5, 0))
    old.next()
    new.load_state_dict(old.state_dict())
    (data,) = new
    assert (actions(data), ids(data)) == ([5], [2, 2, 2, 3])
    with pytest.raises(ValueError, match="version 2"):
        new.load_state_dict({**old.state_dict(), "version": 2})


def test_shutdown_closes_the_env_once():
    with Collector(Counter(), frames_per_batch=1) as collector:
        assert not collector.env.is_closed
    assert collector.env.is_closed
    collector.shutdown()
    with pytest.raises(RuntimeError, match="shut down"):
        collector.next()


def test_frames_are_rounded_up_with_a_warning():
    with pytest.warns(UserWarning, match="batches have 6"), pytest.warns(UserWarning, match="rounded up to 12"):
        collector = Collector(Counter([2, 3]), frames_per_batch=5, total_frames=1e1)
    assert [data.shape for data in collector] == [(2, 3)] * len(collector)


def test_batches_are_stored_on_the_storing_device(device):
    data = Collector(GymEnv("CartPole-v1"), frames_per_batch=3, storing_device=device, set_truncated=True).next()
    assert {value.device.type for value in (data, *data.values(True))} == {device.type}


def test_the_policy_gets_its_input_on_its_device_and_the_original_stays(device):
    if device.type == "meta":
        pytest.skip("an action must come back with its values")
    policy = constant_policy(1)
    collector = Collector(Counter(), policy, frames_per_batch=2, policy_device=device, env_device="cpu")
    set_weights(policy, 2)
    collector.update_policy_weights_()
    data = collector.next()
    assert actions(data) == [2]
    assert data["action"].is_cpu
    assert next(policy.parameters()).is_cpu
    assert next(collector.policy.parameters()).device.type == device.type


def test_device_moves_everything(device):
    collector = Collector(GymEnv("Pendulum-v1"), frames_per_batch=2, device=device)
    assert collector.env.device.type == device.type
    if device.type == "meta":
        pytest.skip("a simulator needs the values of its actions")
    assert {value.device.type for value in collector.next().values(True)} == {device.type}


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"frames_per_batch": 0}, ValueError, "frames_per_batch is 0"),
        ({"frames_per_batch": 2.5}, ValueError, "whole number"),
        ({"total_frames": 0}, ValueError, "or -1"),
        ({"replay_buffer": []}, TypeError, "Pass a ReplayBuffer"),
        ({"return_same_td": True}, NotImplementedError, "return_same_td"),
        ({"reset_when_done": False}, NotImplementedError, "reset_when_done"),
        ({"set_truncated": True}, RuntimeError, "add_truncated_keys"),
        ({"split_trajs": True, "track_traj_ids": False}, ValueError, "needs trajectory ids"),
        ({"policy": constant_policy(), "policy_factory": constant_policy}, TypeError, "Pass one"),
        ({"policy": 3}, TypeError, "Pass a function or a module"),
        ({"create_env_kwargs": {"limits": 2}}, ValueError, "Pass a function"),
        ({"create_env_fn": "CartPole-v1"}, TypeError, "Pass an env"),
        ({"create_env_fn": Toy}, TypeError, "GymWrapper"),
        (
            {"create_env_fn": lambda: TransformedEnv(Counter(), StepCounter()), "max_frames_per_traj": 2},
            ValueError,
            "second StepCounter",
        ),
    ],
)
def test_bad_arguments_say_what_to_do(options, error, message):
    with pytest.raises(error, match=message):
        Collector(**{"create_env_fn": Counter(), "frames_per_batch": 2, **options})


def test_older_names():
    assert collectors.SyncDataCollector is Collector
    assert collectors.MultiSyncDataCollector is collectors.MultiSyncCollector
    assert collectors.MultiaSyncDataCollector is collectors.MultiAsyncCollector


@pytest.mark.parametrize("warmup", [0, 2])
def test_a_compiled_policy_acts_after_its_warmup_and_follows_the_weights(warmup):
    calls = []

    def backend(graph, inputs):
        return lambda *arguments: calls.append(graph) or graph(*arguments)

    torch.compiler.reset()
    policy = constant_policy(0.25)
    collector = Collector(Counter(3), policy, frames_per_batch=4, compile_policy={"backend": backend, "warmup": warmup})
    assert_same(collector.next(), Collector(Counter(3), policy, frames_per_batch=4).next())
    assert len(calls) == 4 - warmup
    set_weights(policy, 0.5)
    assert (collector.next()["action"] == 0.5).all()
    assert len(calls) == 8 - warmup


def test_entries_with_an_underscore_are_left_out_at_the_root():
    keys = ["_scratch", ("memory", "_scratch"), ("memory", "kept")]
    notes = TensorDictModule(lambda count: (count,) * 3, ["count"], keys)
    data = Collector(Counter(3), TensorDictSequential(constant_policy(), notes), frames_per_batch=4).next()
    assert [key for key in keys if key in data.keys(True)] == keys[1:]
