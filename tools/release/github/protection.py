"""How changes may reach a branch, by its protection and its rulesets together."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

import msgspec

from .errors import if_visible
from .pulls import MergeMethod

if TYPE_CHECKING:
    from .client import GitHub

_METHODS = ("rebase", "merge", "squash")
_DECLINED = re.compile(r"\bGH0(?:06|13)\b|protected branch|through a pull request", re.IGNORECASE)
_WRONG_METHOD = re.compile(r"\b(?:rebased?|squash|merge commits?|merge method|signed|signatures?)\b", re.IGNORECASE)


@dataclass(frozen=True)
class BranchRules:
    """The strictest of all that apply. GitHub may let an admin past any of them, without a word."""

    requires_pull: bool = False
    """Whether a direct push is known to be refused."""
    approvals: int = 0
    dismisses_stale_approvals: bool = False
    requires_last_push_approval: bool = False
    requires_code_owners: bool = False
    requires_signatures: bool = False
    requires_linear_history: bool = False
    has_merge_queue: bool = False
    forbidden_methods: frozenset[str] = frozenset()
    partly_hidden: bool = False
    """Only an admin's token can read all of a branch's protection."""


class _Switch(msgspec.Struct):
    enabled: bool = False


class _Reviews(msgspec.Struct):
    required_approving_review_count: int = 0
    dismiss_stale_reviews: bool = False
    require_last_push_approval: bool = False
    require_code_owner_reviews: bool = False


class _Protection(msgspec.Struct):
    required_pull_request_reviews: _Reviews | None = None
    enforce_admins: _Switch = msgspec.field(default_factory=lambda: _Switch(enabled=True))
    required_signatures: _Switch = msgspec.field(default_factory=_Switch)
    required_linear_history: _Switch = msgspec.field(default_factory=_Switch)


class _Branch(msgspec.Struct):
    protection: _Switch | None = None


class _Parameters(msgspec.Struct):
    required_approving_review_count: int = 0
    dismiss_stale_reviews_on_push: bool = False
    require_last_push_approval: bool = False
    require_code_owner_review: bool = False
    allowed_merge_methods: tuple[str, ...] = _METHODS


class _Rule(msgspec.Struct):
    type: str
    parameters: _Parameters = msgspec.field(default_factory=_Parameters)


class _Repository(msgspec.Struct):
    allow_rebase_merge: bool = True
    allow_merge_commit: bool = True
    allow_squash_merge: bool = True


def rules_of(github: GitHub, branch: str) -> BranchRules:
    protection, partly_hidden = _protection(github, branch)
    rules = []
    with if_visible():
        rules = list(github.each(f"rules/branches/{branch}", _Rule))
    kinds = {rule.type for rule in rules}
    for_pulls = [rule.parameters for rule in rules if rule.type == "pull_request"]
    requires_pull = bool(kinds & {"pull_request", "merge_queue"})
    if reviews := protection.required_pull_request_reviews:
        requires_pull |= protection.enforce_admins.enabled
        for_pulls.append(
            _Parameters(
                reviews.required_approving_review_count,
                reviews.dismiss_stale_reviews,
                reviews.require_last_push_approval,
                reviews.require_code_owner_reviews,
            )
        )
    every_method = frozenset(_METHODS)
    return BranchRules(
        requires_pull=requires_pull,
        approvals=max((each.required_approving_review_count for each in for_pulls), default=0),
        dismisses_stale_approvals=any(each.dismiss_stale_reviews_on_push for each in for_pulls),
        requires_last_push_approval=any(each.require_last_push_approval for each in for_pulls),
        requires_code_owners=any(each.require_code_owner_review for each in for_pulls),
        requires_signatures=protection.required_signatures.enabled or "required_signatures" in kinds,
        requires_linear_history=protection.required_linear_history.enabled or "required_linear_history" in kinds,
        has_merge_queue="merge_queue" in kinds,
        forbidden_methods=every_method - every_method.intersection(*(each.allowed_merge_methods for each in for_pulls)),
        partly_hidden=partly_hidden,
    )


def merge_methods(github: GitHub, rules: BranchRules, *, signed: bool) -> list[MergeMethod]:
    """The methods that can merge into the branch, starting with the one that best keeps each commit.

    `signed` says whether the pull request's own commits are.
    """
    repository = _Repository()
    with if_visible():
        repository = github.get("", _Repository)
    # GitHub signs the commit of a squash or a merge, but not those that it rebases.
    keeps_unsigned_commits = rules.requires_signatures and not signed
    possible: dict[MergeMethod, bool] = {
        "rebase": repository.allow_rebase_merge and not rules.requires_signatures,
        "merge": repository.allow_merge_commit and not rules.requires_linear_history and not keeps_unsigned_commits,
        "squash": repository.allow_squash_merge,
    }
    return [method for method, allowed in possible.items() if allowed and method not in rules.forbidden_methods]


def declined(rejection: str) -> bool:
    """Whether a push was rejected by a branch's protection or a ruleset."""
    return _DECLINED.search(rejection) is not None


def blames_method(refusal: str) -> bool:
    """Whether a merge was refused for its method, so that another may work."""
    return _WRONG_METHOD.search(refusal.partition("/merge with ")[2]) is not None


def _protection(github: GitHub, branch: str) -> tuple[_Protection, bool]:
    """The branch's protection, and whether it has one that this token may not read."""
    with if_visible():
        return github.get(f"branches/{branch}/protection", _Protection), False
    summary = None
    with if_visible():
        summary = github.get(f"branches/{branch}", _Branch).protection
    return _Protection(), summary is not None and summary.enabled
