"""Recurrent networks whose state travels in the TensorDict."""

from typing import Any, ClassVar, Self

import torch
from tensordict import TensorDictBase
from tensordict.nn import TensorDictModuleBase, dispatch
from torch import Tensor, nn

from ..._errors import refuse
from ..._overrides import Guarded
from ..._private_api.torch_state import is_in_func_transform
from ..._tensordicts import NestedKey, as_path
from ...data import Unbounded
from ...data._specs.base import Device
from ...envs import TensorDictPrimer
from . import _sequences
from ._recurrent_mode import recurrent_mode, set_recurrent_mode
from .common import Keys, as_keys

__all__ = ["GRUModule", "LSTMModule", "recurrent_mode", "set_recurrent_mode"]


class _Recurrent(TensorDictModuleBase, Guarded):
    DEFAULT_IN_KEYS: ClassVar[list[NestedKey]]
    DEFAULT_OUT_KEYS: ClassVar[list[NestedKey]]
    #: The attribute that holds torch's network.
    _name: ClassVar[str]

    def __init__(
        self,
        network: nn.RNNBase,
        python_based: bool,
        recurrent_backend: str,
        recurrent_recompute: str,
        *,
        in_key: NestedKey | None = None,
        in_keys: Keys | None = None,
        out_key: NestedKey | None = None,
        out_keys: Keys | None = None,
        default_recurrent_mode: bool | None = None,
    ) -> None:
        super().__init__()
        if network.bidirectional or not network.batch_first:
            raise ValueError("The network must have batch_first=True, and cannot be bidirectional.")
        is_known = recurrent_backend in ("pad", "scan", "auto")
        refuse(str(type(self).__name__), proj_size=network.proj_size > 0, **{f"{recurrent_backend=}": not is_known})
        if recurrent_recompute not in ("none", "full"):
            raise ValueError(f'recurrent_recompute is {recurrent_recompute!r}. Use "none" or "full".')
        self.add_module(self._name, network)
        self.in_keys = [*self._keys("in", in_key, in_keys, self.DEFAULT_IN_KEYS), "is_init"]
        self.out_keys = self._keys("out", out_key, out_keys, self.DEFAULT_OUT_KEYS)
        self.recurrent_backend, self.recurrent_recompute = recurrent_backend, recurrent_recompute
        self._is_looped = python_based
        self._default_mode = bool(default_recurrent_mode)

    def _keys(self, side: str, key: NestedKey | None, keys: Keys | None, states: list[NestedKey]) -> list[Any]:
        if (key is None) == (keys is None):
            raise ValueError(f"{type(self).__name__} needs either {side}_key or {side}_keys. Give one of them.")
        listed = [each for each in as_keys([key, *states] if keys is None else keys) if each != "is_init"]  # type: ignore[list-item]
        if len(listed) != 1 + len(states):
            raise ValueError(f"{side}_keys is {keys}. Name the value, and then {len(states)} for the state.")
        return listed

    @property
    def recurrent_mode(self) -> bool:
        mode = recurrent_mode()
        return self._default_mode if mode is None else mode

    @property
    def canonical_keys(self) -> list[NestedKey]:
        return [*self.in_keys, *self.out_keys]

    def canonicalize(self, data: TensorDictBase, *, inplace: bool = False) -> TensorDictBase:
        """The data, with this module's entries contiguous. rlcore's modules take any layout."""
        data = data if inplace else data.copy()
        for key in self.canonical_keys:
            if (value := data.get(key, None)) is not None:
                data.set(key, value.contiguous())
        return data

    def make_python_based(self) -> Self:
        """Compute with plain tensor operations. Under `vmap` or `torch.compile`, it does so anyway."""
        self._is_looped = True
        return self

    def make_cudnn_based(self) -> Self:
        self._is_looped = False
        return self

    def make_tensordict_primer(self) -> TensorDictPrimer:
        """The transform that gives an env's specs the state, and clears it at each reset."""
        network, names = getattr(self, self._name), self.in_keys[1:-1]
        if [("next", *as_path(name)) for name in names] != self.out_keys[1:]:
            raise RuntimeError(f'An env cannot carry {self.out_keys[1:]} over to {names}. Write them under "next".')
        specs = {name: Unbounded((network.num_layers, network.hidden_size)) for name in names}
        return TensorDictPrimer(specs, expand_specs=True)

    @dispatch
    def forward(self, tensordict: TensorDictBase) -> TensorDictBase:  # type: ignore[override]
        network, batch = getattr(self, self._name), tensordict.batch_size
        is_sequence = self.recurrent_mode and len(batch) > 0
        time, state_shape = batch[-1] if is_sequence else 1, (network.num_layers, network.hidden_size)
        if (is_init := tensordict.get("is_init", None)) is None:
            raise KeyError(f'{type(self).__name__} needs the entry "is_init". Add an InitTracker to the env.')
        value = tensordict[self.in_keys[0]]
        inputs, is_init = value.reshape(-1, time, value.shape[-1]), is_init.reshape(-1, time)
        states = []
        for key in self.in_keys[1:-1]:
            state = tensordict.get(key, None)
            shape = (*inputs.shape[:2], *state_shape)
            states.append(inputs.new_zeros(shape) if state is None else state.reshape(shape))
        outputs, states = self._run(network, inputs, states, is_init, is_sequence)
        tensordict.set(self.out_keys[0], outputs.reshape(*value.shape[:-1], -1))
        for key, state in zip(self.out_keys[1:], states, strict=True):
            tensordict.set(key, state.reshape(*value.shape[:-1], *state_shape))
        return tensordict

    def _run(
        self, network: nn.RNNBase, inputs: Tensor, states: list[Tensor], is_init: Tensor, is_sequence: bool
    ) -> _sequences.Result:
        # A stored slice starts from its stored state, so only a single step has its state cleared.
        if not is_sequence:
            states = [state.masked_fill(is_init[..., None, None], 0) for state in states]
        is_looped = self._is_looped or torch.compiler.is_compiling() or is_in_func_transform()
        if not is_looped and inputs.shape[1] == 1:
            return _sequences.call(network, inputs, [state[:, 0] for state in states])
        starts = is_init | (torch.arange(inputs.shape[1], device=is_init.device) == 0)
        run = _sequences.looped if is_looped else _sequences.packed
        if self.recurrent_recompute == "full" and not is_in_func_transform():
            return _sequences.recomputed(run, network, inputs, states, starts)
        return run(network, inputs, states, starts)


def _refuse_precision(dtype: torch.dtype, matmul: str) -> None:
    """These are settings of TorchRL's Triton backend."""
    given = {"recurrent_compute_dtype": dtype != torch.float32, "recurrent_matmul_precision": matmul != "auto"}
    refuse("recurrent module", **given)


def _sizes(input_size: int | None, hidden_size: int | None) -> tuple[int, int]:
    if input_size is None or hidden_size is None:
        raise ValueError("A recurrent module needs input_size and hidden_size. Pass both, or a network of your own.")
    return input_size, hidden_size


class LSTMModule(_Recurrent):
    """An LSTM that reads `in_key`, its state and "is_init", and writes `out_key`, and its next state under "next".

    It takes one step, unless `set_recurrent_mode` is on. The first arguments are `torch.nn.LSTM`'s.

    Args:
        in_keys, out_keys: Instead of `in_key` and `out_key`: the value's key, and then those of the state.
        lstm: A network to use, instead of building one.
        python_based: As `make_python_based`.
        recurrent_backend: "pad", "scan" and "auto" give the same result, and all run in torch's own kernel.
        recurrent_recompute: "full" saves memory, by running each sequence again in the backward pass.
        default_recurrent_mode: The mode outside `set_recurrent_mode`.
    """

    DEFAULT_IN_KEYS: ClassVar[list[NestedKey]] = ["recurrent_state_h", "recurrent_state_c"]
    DEFAULT_OUT_KEYS: ClassVar[list[NestedKey]] = [("next", "recurrent_state_h"), ("next", "recurrent_state_c")]
    _name = "lstm"
    lstm: nn.LSTM

    def __init__(
        self,
        input_size: int | None = None,
        hidden_size: int | None = None,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = True,
        dropout: float = 0,
        proj_size: int = 0,
        bidirectional: bool = False,
        python_based: bool = False,
        recurrent_backend: str = "pad",
        recurrent_compute_dtype: torch.dtype = torch.float32,
        recurrent_recompute: str = "none",
        recurrent_matmul_precision: str = "auto",
        *,
        lstm: nn.LSTM | None = None,
        device: Device | None = None,
        **options: Any,
    ) -> None:
        if lstm is None:
            layout = (num_layers, bias, batch_first, dropout, bidirectional, proj_size)
            lstm = nn.LSTM(*_sizes(input_size, hidden_size), *layout, device=device)
        _refuse_precision(recurrent_compute_dtype, recurrent_matmul_precision)
        super().__init__(lstm, python_based, recurrent_backend, recurrent_recompute, **options)


class GRUModule(_Recurrent):
    """As `LSTMModule`, for `torch.nn.GRU`, whose state is one entry."""

    DEFAULT_IN_KEYS: ClassVar[list[NestedKey]] = ["recurrent_state"]
    DEFAULT_OUT_KEYS: ClassVar[list[NestedKey]] = [("next", "recurrent_state")]
    _name = "gru"
    gru: nn.GRU

    def __init__(
        self,
        input_size: int | None = None,
        hidden_size: int | None = None,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = True,
        dropout: float = 0,
        bidirectional: bool = False,
        python_based: bool = False,
        recurrent_backend: str = "pad",
        recurrent_compute_dtype: torch.dtype = torch.float32,
        recurrent_recompute: str = "none",
        recurrent_matmul_precision: str = "auto",
        *,
        gru: nn.GRU | None = None,
        device: Device | None = None,
        **options: Any,
    ) -> None:
        if gru is None:
            layout = (num_layers, bias, batch_first, dropout, bidirectional)
            gru = nn.GRU(*_sizes(input_size, hidden_size), *layout, device=device)
        _refuse_precision(recurrent_compute_dtype, recurrent_matmul_precision)
        super().__init__(gru, python_based, recurrent_backend, recurrent_recompute, **options)
