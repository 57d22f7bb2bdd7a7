"""The command line. It parses and prints, and decides nothing."""

import io
import json
import sys
from pathlib import Path
from typing import Any, NoReturn

import click
import torch

from ... import __version__
from . import catalog, logs, plan, training
from .errors import TrainingError

_EPILOG = f"""ALGORITHM is one of {", ".join(catalog.ALGORITHMS)}, or the path of your own recipe's .py file.
ENV is a Gymnasium env, such as CartPole-v1, or dm_control/DOMAIN-TASK, or envpool/NAME.

Exits 0 when done, 1 when --target was not reached, and 2 when it could not run.
"""


class _Train(click.Command):
    """Answers a hyperparameter that is given as an option of its own, such as --lr, with the way to set it."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            name = error.option_name.lstrip("-").replace("-", "_")
            if any(name in each.settings.__struct_fields__ for each in catalog.ALGORITHMS.values()):
                raise click.UsageError(f"{name} is a hyperparameter. Write --set {name}=VALUE.", ctx) from None
            raise


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="rlcore")
def main() -> None:
    """Reinforcement learning with rlcore."""
    # A character that stdout's encoding lacks is printed as its escape, as Python does on stderr.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


@main.command(cls=_Train, epilog=_EPILOG)
@click.argument("algorithm")
@click.argument("env")
@click.option("--seed", metavar="N", help="Seeds the weights, the actions and the envs.  [default: 0]")
@click.option("--steps", metavar="N", help="Steps in the env, or for cql and iql, updates.")
@click.option("--set", "pairs", multiple=True, metavar="NAME=VALUE", help="A hyperparameter. --dry-run lists them.")
@click.option("--target", type=float, metavar="RETURN", help="Stop once an evaluation's mean return is this high.")
@click.option("--data", type=Path, metavar="DIR", help="The saved replay buffer that cql or iql learns from.")
@click.option("--out", type=Path, metavar="DIR", help="The run's folder.  [default: runs/ALGORITHM-ENV-seedN]")
@click.option("--resume", is_flag=True, help="Continue the run in that folder.")
@click.option("--device", default="cpu", show_default=True, help="The torch device that learns.")
@click.option("--threads", type=click.IntRange(1, 1024), default=1, show_default=True, help="torch's CPU threads.")
@click.option("--tensorboard/--no-tensorboard", default=None, help="Write its events.  [default: if it is installed]")
@click.option("--quiet", "-q", is_flag=True, help="Show no progress.")
@click.option("--dry-run", is_flag=True, help="Check everything and show the settings, but write nothing.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
def train(algorithm: str, env: str, threads: int, dry_run: bool, as_json: bool, **options: Any) -> None:
    """Train an agent, with evaluations, logs, a learning curve and a checkpoint."""
    torch.set_num_threads(threads)
    try:
        settings = _settings(options.pop("pairs"), seed=options.pop("seed"), steps=options.pop("steps"))
        name = algorithm if catalog.is_file(algorithm) else algorithm.lower()
        document, text = (_preview if dry_run else _train)(name, env, settings, **options)
    except TrainingError as error:
        _fail(str(error), as_json)
    except OSError as error:
        _fail(f"{error}. Mend that, or choose another folder.", as_json)
    except KeyboardInterrupt as interruption:
        _fail(str(interruption) or "Interrupted. If the run has a checkpoint, --resume continues from it.", as_json)
    click.echo(json.dumps(document, indent=2, default=str) if as_json else text)
    if document.get("reached_target") is False:
        click.echo(f"No evaluation reached {options['target']:g}. To go on, pass --resume and more --steps.", err=True)
        raise SystemExit(1)


def _settings(pairs: tuple[str, ...], **flags: str | None) -> dict[str, str]:
    settings = {name: value for name, value in flags.items() if value is not None}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        name = name.strip().replace("-", "_")
        if not equals:
            raise TrainingError(f"--set got {pair!r}. Write NAME=VALUE, as in --set lr=3e-4.")
        if settings.setdefault(name, value) != value:
            raise TrainingError(f"{name} is given twice, as {settings[name]} and as {value}. Keep one.")
    return settings


def _preview(
    algorithm: str, env: str, settings: dict[str, str], out: Path | None, tensorboard: bool, quiet: bool, **options: Any
) -> tuple[dict[str, Any], str]:
    logs.wants_tensorboard(tensorboard)
    folder = out or plan.default_folder(algorithm, env, settings)
    run = plan.plan(algorithm, env, settings, folder=folder, **options).run
    lines = [f"Would train {algorithm} on {env} in {folder}, from step {run.steps:,}, with:"]
    lines += [f"  {name}={json.dumps(value, separators=(',', ':'))}" for name, value in run.settings.items()]
    document = {"algorithm": algorithm, "env": env, "folder": folder, "settings": run.settings, "steps": run.steps}
    return document, "\n".join(lines)


def _train(
    algorithm: str, env: str, settings: dict[str, Any], quiet: bool, **options: Any
) -> tuple[dict[str, Any], str]:
    catalog.settings_for(algorithm, settings)  # So that --set cannot name one of train's own arguments.
    result = training.train(algorithm, env, progress=not quiet, **options, **settings)
    lines = [
        f"Trained {algorithm} on {env} for {result.steps:,} steps in {result.seconds:.1f} s. See {result.folder}.",
        f"The policy of step {result.best_steps:,} returns {result.mean_return:.1f} ± {result.std_return:.1f} "
        f"over {result.episodes} new episodes.",
    ]
    if result.data_return is not None:
        lines[-1] += f" Those of its data returned {result.data_return:.1f}."
    if not result.updates and "random_steps" in result.settings and not result.reached_target:
        lines.append(
            f"Nothing was learned: the first {result.settings['random_steps']:,} steps only fill the buffer. "
            "Pass --resume and more --steps."
        )
    return {name: value for name, value in vars(result).items() if name != "policy"}, "\n".join(lines)


def _fail(message: str, as_json: bool) -> NoReturn:
    click.echo(f"error: {message}", err=True)
    if as_json:
        click.echo(json.dumps({"error": message}))
    raise SystemExit(2)
