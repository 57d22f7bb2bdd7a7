import math

import pytest
import torch
from torch import distributions
from torch.testing import assert_close

from rlcore.modules import IndependentNormal, OneHotCategorical, TanhNormal
from rlcore.modules.distributions import ReparamGradientStrategy


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.mark.parametrize(("low", "high"), [(-1, 1), (0.0, 4.0), (torch.tensor([-2.0, 0]), torch.tensor([3.0, 1]))])
def test_tanh_normal_is_torchs_transformed_normal(low, high):
    loc, scale = torch.randn(5, 2).double().requires_grad_(), (torch.rand(5, 2) + 0.1).double().requires_grad_()
    box = distributions.AffineTransform((high + low) / 2, (high - low) / 2)
    plain = distributions.TransformedDistribution(
        distributions.Normal(loc, scale), [distributions.TanhTransform(), box]
    )
    results = []
    for law in (TanhNormal(loc, scale, low=low, high=high), distributions.Independent(plain, 1)):
        torch.manual_seed(1)
        drawn = law.rsample((3,))
        log_prob = law.log_prob(drawn)
        results.append((drawn, log_prob, torch.autograd.grad(log_prob.sum(), [loc, scale])))
    torch.manual_seed(1)
    drawn, log_prob = TanhNormal(loc, scale, low=low, high=high).rsample_and_log_prob((3,))
    assert_close(results[0], results[1])
    assert_close((drawn, log_prob, torch.autograd.grad(log_prob.sum(), [loc, scale])), results[1])


def test_tanh_normal_by_hand():
    law = TanhNormal(torch.zeros(2), 1.0, low=0, high=4)
    assert_close(law.deterministic_sample, torch.full([2], 2.0))
    assert float(law.log_prob(torch.full([2], 2.0))) == pytest.approx(2 * -math.log(2 * math.sqrt(2 * math.pi)))
    assert TanhNormal(torch.zeros(3, 2), torch.ones_like, event_dims=0).log_prob(torch.zeros(3, 2)).shape == (3, 2)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16])
def test_tanh_normal_stays_finite_where_it_saturates(dtype):
    loc = torch.tensor([[-1e4], [30.0], [0.0]], dtype=dtype, requires_grad=True)
    law = TanhNormal(loc, 1.0)
    drawn, log_prob = law.rsample_and_log_prob()
    assert drawn.abs().max() < 1
    for value in (drawn, log_prob, law.log_prob(drawn), law.log_prob(torch.ones_like(loc))):
        (gradient,) = torch.autograd.grad(value.sum(), loc, retain_graph=True)
        assert value.isfinite().all()
        assert gradient.isfinite().all()
        assert gradient[:2].ne(0).all()


def test_a_constant_sample_has_the_score_as_its_gradient():
    loc = torch.zeros(4, 1, requires_grad=True)
    drawn, log_prob = TanhNormal(loc, 1.0).sample_and_log_prob()
    assert not drawn.requires_grad
    assert_close(torch.autograd.grad(log_prob.sum(), loc)[0], drawn.atanh())


def test_tanh_loc_bounds_the_location():
    loc, expected = torch.tensor([100.0]), torch.tensor([2.0])
    assert_close(IndependentNormal(loc, 1.0, upscale=2.0, tanh_loc=True).deterministic_sample, expected)
    assert_close(TanhNormal(loc, 1.0, upscale=2.0, tanh_loc=True).deterministic_sample, expected.tanh())


@pytest.mark.parametrize("options", [{"low": 1, "high": 1}, {"high": math.inf}, {"event_dims": 2}])
def test_tanh_normal_refuses(options):
    with pytest.raises(ValueError, match="TanhNormal got"):
        TanhNormal(torch.zeros(2), 1.0, **options)


def test_one_hot_categorical_by_hand():
    law = OneHotCategorical(torch.tensor([0.25, 0.75, 0.0]).log())
    assert law.sample((2000,)).float().mean(0).tolist() == pytest.approx([0.25, 0.75, 0], abs=0.03)
    assert_close(law.log_prob(torch.eye(3, dtype=torch.bool)), torch.tensor([0.25, 0.75, 0]).log())
    assert float(law.entropy()) == pytest.approx(-0.25 * math.log(0.25) - 0.75 * math.log(0.75))
    assert OneHotCategorical(torch.tensor([0.0, 1, 1])).mode.tolist() == [0, 1, 0]
    with pytest.raises(ValueError, match="does not end in its 3 choices"):
        law.log_prob(torch.tensor([[1], [0]]))


@pytest.mark.parametrize("method", ReparamGradientStrategy)
def test_a_one_hot_sample_passes_a_gradient(method):
    logits, payoff = torch.tensor([0.3, 1, 0], requires_grad=True), torch.tensor([1.0, 2, 3])
    drawn = OneHotCategorical(logits, grad_method=method).rsample()
    torch.manual_seed(0)
    relaxed = distributions.RelaxedOneHotCategorical(torch.ones(()), logits=logits).rsample()
    soft = logits.softmax(0) if method.name == "PassThrough" else relaxed
    assert sorted(drawn.tolist()) == [0, 0, 1]
    assert_close(*(torch.autograd.grad(value @ payoff, logits) for value in (drawn, soft)))


@pytest.mark.parametrize("method", ReparamGradientStrategy)
def test_a_one_hot_sample_shape_may_be_none(method):
    distribution = OneHotCategorical(torch.zeros(2, 3), grad_method=method)
    assert distribution.sample(None).shape == distribution.rsample(None).shape == (2, 3)


def test_the_mode_of_a_tanh_normal_is_its_likeliest_action():
    distribution = TanhNormal(torch.tensor([[0.3], [-0.2], [0.0]]), torch.tensor([[0.4], [1.0], [0.2]]))
    grid = torch.linspace(-0.999, 0.999, 4001)
    likeliest = grid[distribution.log_prob(grid[:, None, None]).argmax(0)]
    torch.testing.assert_close(distribution.get_mode()[:, 0], likeliest, rtol=0, atol=2e-3)
