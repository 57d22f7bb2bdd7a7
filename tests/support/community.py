"""People, CI and the bot around one repository on the fake GitHub. Whatever someone does is delivered as its event."""

import itertools
import os
from dataclasses import dataclass
from unittest import mock

from .github import events
from .github.fake import ACTIONS_TOKEN, SLUG
from .github.routes import comments, labels, reviews
from .github.routes.actions import CI
from .repos import Repository

BOT = "github-actions[bot]"
CI_FILE = {".github/workflows/ci.yml": "name: CI\non: [pull_request, push, workflow_dispatch]\n"}


def failing(**tests):
    """A job's log, in which these tests fail with these messages."""
    lines = "".join(f"FAILED tests/test_x.py::{name} - {message}\n" for name, message in tests.items())
    return f"=== short test summary info ===\n{lines}=== {len(tests)} failed, 7 passed in 1.20s ===\n"


@dataclass
class Command:
    """A comment that was delivered."""

    community: "Community"
    id: int
    number: int
    event: tuple
    outcome: object = None

    @property
    def replies(self):
        """The texts of the bot's comments for it."""
        bodies = [each["body"] for each in comments.on(self.community.hosted, self.number)]
        return [body.partition("\n")[2] for body in bodies if f"key=command%20{self.id} -->" in body]

    @property
    def reply(self):
        [text] = self.replies
        return text

    @property
    def reactions(self):
        return self.community.hosted.records["reactions"].get(self.id, [])


class Community:
    def __init__(self, github, folder, files=None, slug=SLUG):
        self.github, self.folder, self.token = github, folder, ACTIONS_TOKEN
        self.clone = Repository.create(folder / "clone", "--initial-branch=main")
        self.clone.commit("Start", {"README": "one\ntwo\nthree\nfour\nfive\n", **(files or {})})
        self.hosted = github.host(self.clone, slug, by_path=True)
        self.hosted.records["workflows"]["CI"] = 1
        self.ci = CI(github, self.hosted)
        self._numbers = itertools.count(1)
        self.runner = self.new_runner()

    def new_runner(self):
        return self.hosted.bare.clone(self.folder / f"runner{next(self._numbers)}", "--template=")

    def variables(self, event):
        saved = events.save(*event, self.folder / f"event{next(self._numbers)}.json")
        return {**saved, "GH_TOKEN": self.token, "GITHUB_REPOSITORY": self.hosted.slug}

    def deliver(self, event, *flags, code=0):
        with mock.patch.dict(os.environ, self.variables(event)):
            return self.runner.release("bot", *flags, code=code)

    def deliver_at_once(self, *many):
        """Each to a process and a clone of its own. Returns their exit codes."""
        jobs = [(self.new_runner(), {**os.environ, **self.variables(event)}) for event in many]
        started = [runner.spawn("bot", env=variables) for runner, variables in jobs]
        outputs = [process.communicate() for process in started]
        assert all(process.returncode in (0, 1) for process in started), outputs
        return [process.returncode for process in started]

    def write(self, number, text, by="maintainer"):
        """A comment whose event has yet to be delivered."""
        made = comments.add(self.github, self.hosted, number, by, text)
        return Command(self, made["id"], number, events.comment(self.hosted, made))

    def say(self, number, text, by="maintainer", code=0):
        command = self.write(number, text, by)
        command.outcome = self.deliver(command.event, code=code)
        return command

    def push(self, branch, files, message="A change", start=None, by="maintainer"):
        """Commit on a branch, or on `start` in its place, and push. No event is delivered."""
        self.clone.git("fetch", "-q")
        self.clone.git("checkout", "-q", "--detach", f"origin/{start or branch}")
        sha = self.clone.commit(message, files, f"--author={by} <{by}@example.invalid>")
        self.clone.git("push", "-qf", "origin", f"HEAD:refs/heads/{branch}")
        return sha

    def open(self, name, files=None, title=None, by="author", base="main", **fields):
        """A pull request from the branch `name`, which adds that file unless `files` are given."""
        title = title or f"Add {name}"
        self.push(name, files or {name: f"{name}\n"}, title, start=base, by=by)
        return self.hosted.open_pull(name, base, title, author=by, **fields).number

    def ready(self, name, files=None, **options):
        """One that is approved, and has passed."""
        number = self.open(name, files, **options)
        self.approve(number)
        self.test(number)
        return number

    def landed(self, name, files=None, **options):
        number = self.ready(name, files, **options)
        self.say(number, "@rlbot merge")
        assert self.hosted.pulls[number].merged
        return number

    def stack(self, *names):
        """Submit a commit for each name, and return the pull requests, approved and passed."""
        known = set(self.hosted.pulls)
        self.clone.git("fetch", "-q")
        self.clone.git("checkout", "-q", "-B", "work", "origin/main")
        for name in names:
            self.clone.commit(f"Add {name}", {name: f"{name}\n"})
        with mock.patch.dict(os.environ, GITHUB_REPOSITORY=self.hosted.slug):
            self.clone.release("stack", "submit")
        numbers = sorted(set(self.hosted.pulls) - known)
        for number in numbers:
            self.approve(number)
            self.test(number)
        return numbers

    def approve(self, number, by="reviewer"):
        reviews.add(self.hosted, number, by, "APPROVED")

    def test(self, number, **jobs):
        """A run at the head. Each job has a state, or the log of its failure. No event is delivered."""
        pull = self.hosted.pulls[number]
        return self._with_jobs(self.ci.run(pull.head_sha, event="pull_request", branch=pull.head), jobs)

    def finish(self, run, code=0, **jobs):
        """End a run with these jobs, and deliver that."""
        run.jobs, run.state = [], None
        return self.deliver(events.run_ended(self.hosted, self._with_jobs(run, jobs)), code=code)

    def batch(self):
        """The run that waits to test a batch of the queue."""
        runs = self.hosted.records["runs"].values()
        waiting = [run for run in runs if run.state == "queued" and run.fields["head_branch"].startswith("rlbot/")]
        return waiting[-1] if waiting else None

    def drain(self, judge):
        """Test batches until none waits. `judge` takes a batch's files, and gives its jobs. Returns all the files."""
        tested = []
        while run := self.batch():
            tested.append(self.files(run.fields["head_sha"]))
            assert len(tested) < 200
            self.finish(run, **judge(tested[-1]))
        return tested

    def label(self, number, name, by="maintainer", code=0):
        labels.put_on(self.hosted, number, name, by)
        return self.tell(number, "labeled", by, code=code, label={"name": name})

    def tell(self, number, action, by="maintainer", code=0, **fields):
        return self.deliver(events.pull(self.hosted, number, action, by, **fields), code=code)

    def tick(self, code=0):
        return self.deliver(events.schedule(self.hosted), code=code)

    def files(self, revision="main"):
        """Those at the top, besides the README and the settings."""
        names = self.hosted.bare.git("ls-tree", "--name-only", revision).split("\n")
        return [name for name in names if name not in ("README", ".github", "rlrelease.toml")]

    def said_by_bot(self, number):
        ours = [each for each in comments.on(self.hosted, number) if each["user"]["login"] == BOT]
        return [each["body"].partition("\n")[2] for each in ours]

    def _with_jobs(self, run, jobs):
        for name, outcome in (jobs or {"tests": "success"}).items():
            if "\n" in outcome:
                run.job(name, "failure", outcome)
            else:
                run.job(name, outcome)
        return run
