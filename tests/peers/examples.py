"""One object of each class that the two libraries share, built from either, and some ordinary work for it to do."""

import importlib
from types import SimpleNamespace

import gymnasium
import torch
from tensordict import TensorDict
from tensordict.nn import InteractionType, TensorDictModule, set_interaction_type
from torch import nn

from ..rlcore.objectives import support as losses
from ..rlcore.support import counter_class

SEEN = ["observation"]


def library(name):
    """All of a library's names, in one namespace."""
    parts = ("data", "data.replay_buffers", "envs", "modules", "collectors", "objectives", "objectives.value")
    modules = [importlib.import_module(f"{name}.{part}") for part in parts]
    names = {key: value for module in modules for key, value in vars(module).items()}
    return SimpleNamespace(**names | {"name": name, "envs": modules[2], "data": modules[0]})


def pendulum(lib):
    return lib.GymEnv("Pendulum-v1", max_episode_steps=3)


def steps(lib):
    return pendulum(lib).rollout(6, break_when_any_done=False).set("td_error", torch.ones(6))


def run(env):
    env.set_seed(0)
    env.rollout(5, break_when_any_done=False)
    env.rollout(5, lambda td: td.update(env.full_action_spec.rand()))
    env.rand_step(env.reset())


def env(make):
    return lambda lib: (made := make(lib), lambda: run(made))


def transform(make, base=pendulum):
    def example(lib):
        made = make(lib)
        return made, lambda: run(lib.TransformedEnv(base(lib), made))

    return example


def images(lib):
    space = gymnasium.spaces.Box(0, 255, (4, 4, 3), "uint8")
    pictured = gymnasium.wrappers.TransformObservation(gymnasium.make("Pendulum-v1"), lambda _: space.sample(), space)
    return lib.GymWrapper(pictured)


def buffer(make, part=lambda buffer: buffer):
    def example(lib):
        made, data = make(lib), steps(lib)

        def use():
            index = made.extend(data)
            made.add(data[0])
            made.update_priority(index, torch.ones(6))
            next(iter(made))
            batch = made.sample()
            if hasattr(made, "update_tensordict_priority"):
                made.update_tensordict_priority(batch)
            made[:2] = made[:2]
            made.empty()

        return part(made), use

    return example


def storage(name):
    return buffer(lambda lib: lib.ReplayBuffer(storage=getattr(lib, name)(20), batch_size=2), lambda made: made.storage)


def sampler(make):
    def holder(lib):
        return lib.TensorDictReplayBuffer(storage=lib.LazyTensorStorage(20), sampler=make(lib), batch_size=2)

    return buffer(holder, lambda made: made.sampler)


def writer(name, **options):
    def holder(lib):
        made = getattr(lib, name)(**options)
        return lib.TensorDictReplayBuffer(storage=lib.LazyTensorStorage(20), writer=made, batch_size=2)

    return buffer(holder, lambda made: made.writer)


def buffer_of(name, **options):
    return buffer(lambda lib: getattr(lib, name)(storage=lib.LazyTensorStorage(20), batch_size=2, **options))


def collector(lib):
    made = lib.Collector(pendulum(lib), frames_per_batch=4, total_frames=12)
    return made, lambda: (made.next(), list(made))


def loss(name):
    def example(lib):
        made = losses.make(name, lib.name)
        return made, lambda: made(losses.batch(name))

    return example


def ppo(name):
    def example(lib):
        nets = losses.networks(lib.name)
        made = getattr(lib, name)(nets.stochastic, nets.value)
        with torch.no_grad():
            data = nets.stochastic(losses.batch("ClipPPOLoss"))
        return made, lambda: made(data.exclude("advantage", "state_value"))

    return example


def discrete_sac(lib):
    made = losses.discrete_sac(lib.name)
    return made, lambda: made(losses.batch("DQNLoss"))


def network(name, shape, **options):
    return lambda lib: (made := getattr(lib, name)(**options), lambda: made(torch.ones(shape)))


def critic(lib):
    return lib.ValueOperator(nn.Linear(3, 1))


def estimator(name, **options):
    def example(lib):
        made = getattr(lib, name)(gamma=0.9, value_network=lib.ValueOperator(nn.Linear(3, 1)), **options)
        return made, lambda: made(steps(lib))

    return example


def updater(name, **options):
    def example(lib):
        made = getattr(lib, name)(losses.make("DQNLoss", lib.name), **options)
        return made, lambda: (made.step(), made.step())

    return example


def policy(make):
    def example(lib):
        made = make(lib)

        def use():
            with set_interaction_type(InteractionType.RANDOM):
                flags = torch.zeros(2, 1, dtype=torch.bool)
                made(TensorDict(observation=torch.ones(2, 3), action=torch.zeros(2, 1), is_init=flags, batch_size=[2]))
            if hasattr(made, "step"):
                made.step()

        return made, use

    return example


def actor(lib):
    body = TensorDictModule(nn.Sequential(nn.Linear(3, 2), lib.NormalParamExtractor()), SEEN, ["loc", "scale"])
    return lib.ProbabilisticActor(body, ["loc", "scale"], distribution_class=lib.TanhNormal, return_log_prob=True)


def distribution(name, *arguments):
    def example(lib):
        made = getattr(lib, name)(*arguments)

        def use():
            head = lib.SafeProbabilisticModule(["x"], ["y"], distribution_class=lambda x: made, return_log_prob=True)
            for mode in (InteractionType.RANDOM, InteractionType.DETERMINISTIC):
                with set_interaction_type(mode):
                    head(TensorDict(x=torch.ones(2)))

        return made, use

    return example


def spec(name, *arguments):
    def example(lib):
        made = getattr(lib, name)(*arguments)
        return made, lambda: (made.project(made.sample()), made.contains(made.zeros()), made.expand(2, *made.shape))

    return example


def box(lib):
    return lib.Bounded(-1, 1, (1,))


EXAMPLES = {
    "EnvBase": env(lambda lib: counter_class(lib.envs, lib.data)([2, 3])),
    "GymEnv": env(pendulum),
    "GymWrapper": env(lambda lib: lib.GymWrapper(gymnasium.make("Pendulum-v1", max_episode_steps=3))),
    "SerialEnv": env(lambda lib: lib.SerialEnv(2, lambda: pendulum(lib))),
    "TransformedEnv": env(lambda lib: lib.TransformedEnv(pendulum(lib), lib.StepCounter())),
    "Transform": transform(lambda lib: lib.Transform()),
    "Compose": transform(lambda lib: lib.Compose(lib.RewardSum())),
    "StepCounter": transform(lambda lib: lib.StepCounter(2)),
    "RewardSum": transform(lambda lib: lib.RewardSum()),
    "InitTracker": transform(lambda lib: lib.InitTracker()),
    "DoubleToFloat": transform(lambda lib: lib.DoubleToFloat()),
    "ObservationNorm": transform(lambda lib: lib.ObservationNorm(1.0, 2.0, SEEN)),
    "CatTensors": transform(lambda lib: lib.CatTensors(SEEN)),
    "CatFrames": transform(lambda lib: lib.CatFrames(2, -1, SEEN)),
    "ToTensorImage": transform(lambda lib: lib.ToTensorImage(), images),
    "Resize": transform(lambda lib: lib.Resize(2, 2), images),
    "VecNorm": transform(lambda lib: lib.VecNorm()),
    "RewardScaling": transform(lambda lib: lib.RewardScaling(1.0, 2.0)),
    "ClipTransform": transform(lambda lib: lib.ClipTransform(SEEN, low=0, high=1)),
    "SignTransform": transform(lambda lib: lib.SignTransform(SEEN)),
    "RenameTransform": transform(lambda lib: lib.RenameTransform(SEEN, ["seen"])),
    "ExcludeTransform": transform(lambda lib: lib.ExcludeTransform(*SEEN)),
    "SelectTransform": transform(lambda lib: lib.SelectTransform(*SEEN)),
    "UnsqueezeTransform": transform(lambda lib: lib.UnsqueezeTransform(-1, in_keys=SEEN)),
    "SqueezeTransform": transform(lambda lib: lib.SqueezeTransform(-1, in_keys=SEEN)),
    "TensorDictPrimer": transform(lambda lib: lib.TensorDictPrimer(memory=box(lib))),
    "FrameSkipTransform": transform(lambda lib: lib.FrameSkipTransform(2)),
    "NoopResetEnv": transform(lambda lib: lib.NoopResetEnv(2)),
    "LSTMModule": policy(lambda lib: lib.LSTMModule(3, 2, in_key="observation", out_key="y")),
    "OrnsteinUhlenbeckProcessModule": policy(lambda lib: lib.OrnsteinUhlenbeckProcessModule(box(lib))),
    "ReplayBuffer": buffer_of("ReplayBuffer"),
    "TensorDictReplayBuffer": buffer_of("TensorDictReplayBuffer"),
    "PrioritizedReplayBuffer": buffer_of("PrioritizedReplayBuffer", alpha=1, beta=1),
    "TensorDictPrioritizedReplayBuffer": buffer_of("TensorDictPrioritizedReplayBuffer", alpha=1, beta=1),
    **{name: storage(name) for name in ("ListStorage", "LazyTensorStorage", "LazyMemmapStorage")},
    "RoundRobinWriter": buffer(
        lambda lib: lib.ReplayBuffer(storage=lib.LazyTensorStorage(20), batch_size=2), lambda made: made.writer
    ),
    "RandomSampler": sampler(lambda lib: lib.RandomSampler()),
    "SamplerWithoutReplacement": sampler(lambda lib: lib.SamplerWithoutReplacement()),
    "PrioritizedSampler": sampler(lambda lib: lib.PrioritizedSampler(20, 1, 1)),
    "SliceSampler": sampler(lambda lib: lib.SliceSampler(num_slices=1, end_key=("next", "done"))),
    "TensorDictRoundRobinWriter": writer("TensorDictRoundRobinWriter", track_generations=True),
    "TensorDictMaxValueWriter": writer("TensorDictMaxValueWriter"),
    "MultiStep": lambda lib: (made := lib.MultiStep(0.9, 2), lambda: made(steps(lib))),
    "PPOLoss": ppo("PPOLoss"),
    "KLPENPPOLoss": ppo("KLPENPPOLoss"),
    "DiscreteSACLoss": discrete_sac,
    "MLP": network("MLP", (2, 3), in_features=3, out_features=2),
    "ConvNet": network("ConvNet", (2, 3, 8, 8), in_features=3),
    "GRUModule": policy(lambda lib: lib.GRUModule(3, 2, in_key="observation", out_key="y")),
    "ValueOperator": policy(critic),
    "ActorCriticWrapper": policy(lambda lib: lib.ActorCriticWrapper(actor(lib), critic(lib))),
    "ActorValueOperator": policy(
        lambda lib: lib.ActorValueOperator(TensorDictModule(nn.Tanh(), SEEN, SEEN), actor(lib), critic(lib))
    ),
    "QValueActor": policy(lambda lib: lib.QValueActor(nn.Linear(3, 2), spec=lib.OneHot(2))),
    "SafeModule": policy(lambda lib: lib.SafeModule(nn.Linear(3, 1), SEEN, ["action"], box(lib), safe=True)),
    "SafeSequential": policy(lambda lib: lib.SafeSequential(critic(lib))),
    "SafeProbabilisticModule": policy(lambda lib: lib.SafeProbabilisticModule({"param": "observation"}, ["action"])),
    "SafeProbabilisticTensorDictSequential": policy(lambda lib: lib.SafeProbabilisticTensorDictSequential(*actor(lib))),
    "Collector": collector,
    **{name: loss(name) for name in losses.LOSSES},
    "GAE": estimator("GAE", lmbda=0.9),
    "TD0Estimator": estimator("TD0Estimator"),
    "TD1Estimator": estimator("TD1Estimator"),
    "TDLambdaEstimator": estimator("TDLambdaEstimator", lmbda=0.9),
    "SoftUpdate": updater("SoftUpdate", tau=0.1),
    "HardUpdate": updater("HardUpdate", value_network_update_interval=1),
    "Actor": policy(lambda lib: lib.Actor(nn.Linear(3, 1), spec=box(lib), safe=True)),
    "ProbabilisticActor": policy(actor),
    "QValueModule": policy(lambda lib: lib.QValueModule("one-hot", "observation")),
    "TanhModule": policy(lambda lib: lib.TanhModule(["action"], spec=box(lib))),
    "EGreedyModule": policy(lambda lib: lib.EGreedyModule(box(lib))),
    "AdditiveGaussianModule": policy(lambda lib: lib.AdditiveGaussianModule(box(lib))),
    "RandomPolicy": policy(lambda lib: lib.RandomPolicy(box(lib).expand(2, 1))),
    "TanhNormal": distribution("TanhNormal", torch.ones(2), torch.ones(2)),
    "IndependentNormal": distribution("IndependentNormal", torch.ones(2), torch.ones(2)),
    "OneHotCategorical": distribution("OneHotCategorical", torch.ones(2)),
    "Bounded": spec("Bounded", -1, 1, (2,)),
    "Unbounded": spec("Unbounded", (2,)),
    "Categorical": spec("Categorical", 3),
    "OneHot": spec("OneHot", 3),
    "Binary": spec("Binary", 3),
    "MultiCategorical": spec("MultiCategorical", [2, 3]),
    "MultiOneHot": spec("MultiOneHot", [2, 3]),
    "Composite": lambda lib: spec("Composite", {"x": box(lib)})(lib),
}
