"""Whether a pull request has the approvals that its target branch's rules ask for.

GitHub cannot hold a stack to them: its pull requests go into other branches, and an admin's push passes anyway.
"""

from ...github.protection import BranchRules
from ...github.reviews import Reviews
from ...text import plural


def shortfall(rules: BranchRules, reviews: Reviews, number: int, branch: str) -> str | None:
    current = [login for login in reviews.approved if login not in reviews.outdated]
    count, of_what = len(reviews.approved), ""
    if rules.dismisses_stale_approvals:
        count, of_what = len(current), " of its latest version"
    if count < rules.approvals:
        return (
            f"#{number} has {plural(count, 'approval')}{of_what}, and the rules of {branch} require {rules.approvals}."
        )
    if rules.requires_last_push_approval and not current:
        return f"#{number} has no approval of its latest version, and the rules of {branch} require one."
    return None
