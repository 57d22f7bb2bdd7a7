import pytest
from torch import nn

from rlcore._overrides import is_unmodified, snapshot


@pytest.fixture
def classes():
    class Base(nn.Module):
        def forward(self): ...

        def step(self): ...

    return Base, type("Child", (Base,), {})


def test_a_subclass_that_changes_only_other_methods_is_unmodified(classes):
    base, child = classes
    original = snapshot(base, ["step"])
    child.forward = lambda self: None
    assert is_unmodified(child(), original)


@pytest.mark.parametrize("place", ["instance", "subclass", "base"])
def test_a_method_that_is_replaced_anywhere_is_a_change(classes, place):
    base, child = classes
    instance, original = child(), snapshot(base, ["forward", "step"])
    assert is_unmodified(instance, original)
    {"instance": instance, "subclass": child, "base": base}[place].step = lambda *_: None
    assert not is_unmodified(instance, original)


@pytest.mark.parametrize("kind", ["forward_hook", "forward_pre_hook", "full_backward_hook", "full_backward_pre_hook"])
def test_a_hook_changes_forward_and_nothing_else(classes, kind):
    base, _ = classes
    instance = base()
    with getattr(instance, f"register_{kind}")(lambda *_: None):
        assert not is_unmodified(instance, snapshot(base, ["forward"]))
        assert is_unmodified(instance, snapshot(base, ["step"]))
    assert is_unmodified(instance, snapshot(base, ["forward"]))
