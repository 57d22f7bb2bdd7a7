import pytest
import torch
from torch import nn
from torch.testing import assert_close

from rlcore.modules import MLP, ConvNet


def kinds(network):
    return [type(layer).__name__ for layer in network]


def test_an_mlp_joins_its_inputs_and_shapes_its_output(device):
    network = MLP(3, (2, 4), num_cells=[5], device=device)
    first, second = torch.ones(7, 1, device=device), torch.zeros(7, 2, device=device)
    by_hand = network[2](network[0](torch.cat([first, second], -1)).tanh()).reshape(7, 2, 4)
    assert_close(network(first, second), by_hand)


def test_the_order_of_layers():
    assert kinds(MLP(3, 2)) == ["Linear"]
    assert kinds(MLP(3, 2, depth=1, activate_last_layer=True)) == ["Linear", "Tanh", "Linear", "Tanh"]
    normed = MLP(3, 2, 1, 4, norm_class=nn.LayerNorm, norm_kwargs={"normalized_shape": 4}, dropout=0.1)
    assert kinds(normed) == ["Linear", "Dropout", "LayerNorm", "Tanh", "Linear"]
    assert list(normed[2:].state_dict()) == ["2.weight", "2.bias", "4.weight", "4.bias"]


def test_the_last_bias():
    assert list(MLP(3, 2, depth=1, bias_last_layer=False).state_dict()) == ["0.weight", "0.bias", "2.weight"]
    assert list(ConvNet(3, 2, 4, bias_last_layer=False).state_dict()) == ["0.weight", "0.bias", "2.weight"]
    shared = MLP(3, 2, single_bias_last_layer=True).state_dict()
    assert {name: value.shape for name, value in shared.items()} == {"0.weight": (2, 3), "1.bias": (1,)}


@pytest.mark.parametrize("batch", [(), (2,), (2, 3)])
def test_a_convnet_takes_any_batch_and_finds_its_channels(batch, device):
    network = ConvNet(num_cells=[4, 5], kernel_sizes=[3, 2], strides=[2, 1], device=device)
    images = torch.rand(*batch, 3, 9, 9, device=device)
    features, last = network(images), (-1,) * len(batch)
    assert features.shape == (*batch, 5 * 3 * 3)
    assert_close(features[last], network(images[last]))


def test_the_atari_network_has_the_published_size():
    network = ConvNet.default_atari_dqn(6)
    assert network(torch.zeros(1, 4, 84, 84)).shape == (1, 6)
    assert network[1][0].weight.shape == (512, 64 * 7 * 7)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: MLP(3), "needs out_features"),
        (lambda: MLP(3, 2, num_cells=8), "Pass depth"),
        (lambda: MLP(3, 2, depth=-1), "depth gives -1"),
        (lambda: MLP(3, 2, 1, [4, 5]), "num_cells gives 2, depth gives 1"),
        (lambda: MLP(3, 2, 2, activation_kwargs=[{}]), "activation_kwargs has only 1"),
        (lambda: MLP(None, 2, layer_class=nn.Bilinear), "Pass in_features"),
        (lambda: ConvNet(3, strides=[1, 2]), "num_cells gives 3, strides gives 2"),
        (lambda: ConvNet(3, 0, 4), "no layers"),
    ],
)
def test_sizes_that_make_no_network(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_an_activation_may_be_a_plain_function():
    def shift(by):
        return lambda value: value + by

    network = MLP(3, 2, num_cells=[4], activation_class=shift, activation_kwargs={"by": 5})
    value = torch.ones(3)
    assert_close(network(value), network[2](network[0](value) + 5))
    assert list(network.state_dict()) == ["0.weight", "0.bias", "2.weight", "2.bias"]
    assert ConvNet(1, 1, 2, activation_class=shift, activation_kwargs={"by": 50})(torch.ones(1, 5, 5)).min() > 40
    with pytest.raises(TypeError, match="activation_class made None"):
        MLP(3, 2, depth=1, activation_class=lambda: None)
