"""A pytest plugin that compiles `device.cpp`, and registers it with torch as the device "standin"."""

import contextlib
import sys
import types
from pathlib import Path

import torch
from torch.utils import cpp_extension

NAME = "standin"
#: The library is built for one torch, so it is kept with the environment.
FOLDER = Path(sys.prefix, "stand-in", torch.__version__)


def pytest_configure(config):
    FOLDER.mkdir(parents=True, exist_ok=True)
    (FOLDER / "lock").unlink(missing_ok=True)  # After a build that was killed, torch would wait on it for ever.
    source = Path(__file__).with_name("device.cpp")
    cpp_extension.load(NAME, [str(source)], build_directory=str(FOLDER), is_python_module=False)
    register()
    offer_to_workers()


def offer_to_workers():
    """Workers inherit `sys.path`, and importing torch calls each `torch.backends` entry point that is on it."""
    metadata = FOLDER / "site" / f"{NAME}-0.dist-info"
    metadata.mkdir(parents=True, exist_ok=True)
    (metadata / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {NAME}\nVersion: 0\n")
    (metadata / "entry_points.txt").write_text(f"[torch.backends]\n{NAME} = {__name__}:register\n")
    sys.path.append(str(metadata.parent))


def register():
    torch.ops.load_library(FOLDER / f"{NAME}{cpp_extension.LIB_EXT}")
    torch.utils.rename_privateuse1_backend(NAME)
    torch._register_device_module(NAME, device_module())
    torch.utils.generate_methods_for_privateuse1_backend(for_storage=True)


def device_module():
    """What `torch.cuda` is to a GPU. The device draws from the CPU's generator."""
    module = types.ModuleType(NAME)
    vars(module).update(
        is_available=lambda: True,
        is_initialized=lambda: True,
        device_count=lambda: 1,
        current_device=lambda: 0,
        device=lambda device: contextlib.nullcontext(),
        synchronize=lambda device=None: None,
        manual_seed_all=lambda seed: None,
        get_rng_state=lambda device=None: torch.get_rng_state(),
        set_rng_state=lambda state, device=None: None,
        get_amp_supported_dtype=lambda: [torch.float16, torch.bfloat16],
        _is_in_bad_fork=lambda: False,
        _lazy_init=lambda: None,
    )
    return module
