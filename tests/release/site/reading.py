"""Storing a trunk's runs, building the dashboard, and reading its pages as a browser would."""

from urllib.parse import urldefrag

from bs4 import BeautifulSoup

from tests.release.triage.stories import junit


def ingest(repo, commit, text, *flags, job="tests"):
    (file := repo.path.parent / "job.txt").write_text(text, encoding="utf-8")
    repo.release("triage", "ingest", file, "--commit", commit, "--job", job, *flags)


def trunk(repo, *outcomes):
    """A commit for each of `test_a`'s messages. None is a pass, a tuple is several attempts, and () is no run."""
    commits = []
    for number, outcome in enumerate(outcomes):
        commits.append(repo.commit(f"Change {number} (#{number + 1})"))
        for attempt, message in enumerate(outcome if isinstance(outcome, tuple) else [outcome], 1):
            ingest(repo, commits[-1], junit(test_a=message, test_sound=None), "--attempt", attempt)
    return commits


def build(repo, *flags):
    repo.release("site", "--out", out := repo.path.parent / "site", *flags)
    return Page(out / "index.html")


class Page:
    def __init__(self, file, anchor=""):
        self.file, self.whole = file, BeautifulSoup(file.read_text(encoding="utf-8"), "html.parser")
        self.part = self.whole.find(id=anchor) if anchor else self.whole.main
        assert self.part, f"{file} has no #{anchor}"

    @property
    def text(self):
        return " ".join(self.part.get_text(" ").split())

    def texts(self, selector):
        return [" ".join(each.get_text(" ").split()) for each in self.part.select(selector)]

    def open(self, address):
        path, anchor = urldefrag(address)
        return Page((self.file.parent / path).resolve() if path else self.file, anchor)

    def click(self, selector):
        return self.open(self.part.select_one(selector)["href"])

    def marks(self, column=0):
        """One job's column of the grid, oldest first, with `-` for a blank."""
        rows = reversed(self.part.select("table.grid tbody tr"))
        return "".join(row.find_all("td")[column].get_text() or "-" for row in rows)

    def facts(self):
        return dict(zip(self.texts("dt"), self.texts("dd"), strict=True))
