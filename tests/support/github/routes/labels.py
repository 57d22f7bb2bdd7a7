"""Labels. Putting one on makes it exist, as on GitHub."""

from ..routing import found, route
from .issues import add_event


def create(repo, *names):
    repo.records["labels"].update(dict.fromkeys(names))


def put_on(repo, number, name, login):
    create(repo, name)
    if pull := repo.pulls.get(number):
        labels, entry = pull.labels, name
    else:
        labels, entry = found(repo.records["issues"].get(number))["labels"], {"name": name}
    if entry not in labels:
        labels.append(entry)
        add_event(repo, number, "labeled", login, label={"name": name})


def take_off(repo, number, name, login):
    repo.pulls[number].labels.remove(name)
    add_event(repo, number, "unlabeled", login, label={"name": name})


@route("GET", "/repos/{owner}/{repo}/labels")
def listing(call):
    return call.page([{"name": name} for name in call.repo.records["labels"]])


@route("POST", "/repos/{owner}/{repo}/issues/{issue_number}/labels")
def add(call, issue_number):
    for name in call.request.json["labels"]:
        put_on(call.repo, issue_number, name, call.login)
    if pull := call.repo.pulls.get(issue_number):
        return [{"name": name} for name in pull.labels]
    return call.repo.records["issues"][issue_number]["labels"]
