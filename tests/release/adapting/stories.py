"""A fix told as texts, with no git."""

from dataclasses import dataclass, field
from textwrap import dedent

from tools.release.adapting import fixes
from tools.release.adapting.versions import Versions


@dataclass
class Trees:
    """Each maps paths to texts."""

    branch: dict
    trunk: dict
    branch_point: dict
    steps: list = field(default_factory=list)

    def on_branch(self, path):
        return self.branch.get(path)

    after_merge = on_branch

    def on_trunk(self, path):
        return self.trunk.get(path)

    def at_branch_point(self, path):
        return self.branch_point.get(path)

    def in_between(self, path):
        return self.steps

    def files_with(self, texts):
        return [path for path, text in self.branch.items() if text and any(each in text for each in texts)]


def outcomes(base, branch, fix, path="pkg/a.py", *, start=None, on_branch=(), on_trunk=(), steps=()):
    """`start` is the file at the branch point. By default the branch has not changed it since."""
    files = {path: branch, **dict(on_branch)}
    trees = Trees(
        files, {path: fix, **dict(on_trunk)}, {**files, path: branch if start is None else start}, list(steps)
    )
    return list(fixes.adapt([Versions(path, base, branch, fix)], [], trees))


def adapted(base, branch, fix, path="pkg/a.py", **more):
    """The file's new text, and the rules that made it."""
    best = outcomes(base, branch, fix, path, **more)[0]
    assert not best.declined
    return best.texts[path], {each.rule for each in best.adaptations}


def declined(*texts, **more):
    [best] = outcomes(*texts, **more)
    return "; ".join(each.reason for each in best.declined)


def function(*body, name="f(x)"):
    return f"def {name}:\n" + "".join(f"    {line}\n" for line in body)


def code(text):
    return dedent(text).lstrip("\n")
