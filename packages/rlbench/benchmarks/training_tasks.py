"""What is trained, with the settings that every contender is given."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Task:
    """The names are those of the recipes' settings. A task without a target is too long to train to one."""

    algorithm: str
    env: str
    envs: int
    steps_per_env: int
    batch_size: int
    lr: float
    gamma: float
    target: float | None = None
    eval_every: int = 0
    #: By then, every contender has compiled all that it will.
    warm_steps: int = 3_200
    steps: int = 1_000_000
    hidden: tuple[int, ...] = (64, 64)
    max_grad_norm: float | None = None
    epochs: int = 0
    lmbda: float = 0.95
    entropy_coeff: float = 0.0
    tau: float = 0.02
    updates_per_step: float = 1.0
    random_steps: int = 0
    alpha_init: float = 0.2
    eps_end: float = 0.04
    eps_steps: int = 8_000


_PPO = Task("ppo", "CartPole-v1", 8, 32, 256, 1e-3, 0.98, 475, 1_024, max_grad_norm=0.5, epochs=20, lmbda=0.8)
_SAC = Task("sac", "Pendulum-v1", 5, 10, 128, 3e-3, 0.98, -200, 250, random_steps=1_000)
_DQN = Task("dqn", "CartPole-v1", 5, 20, 128, 3e-3, 0.99, 475, 1_000, random_steps=1_000, updates_per_step=0.25)
_MUJOCO = Task("ppo", "HalfCheetah-v5", 1, 256, 64, 3e-4, 0.99, max_grad_norm=0.5, epochs=10, entropy_coeff=1e-4)

TASKS = {
    "ppo-cartpole": replace(_PPO, warm_steps=26_500),
    "sac-pendulum": _SAC,
    "dqn-cartpole": _DQN,
    "ppo-cheetah": replace(_MUJOCO, warm_steps=1_000),
    "ppo-walker": replace(_MUJOCO, env="Walker2d-v5", warm_steps=1_000),
    "sac-cheetah": Task("sac", "HalfCheetah-v5", 1, 1, 256, 3e-4, 0.99, tau=0.005, random_steps=300, warm_steps=2_400),
}
