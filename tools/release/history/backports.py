"""What a commit's message says it is a copy of, in the wordings of git, of the backport bots and of people.

A claim that is wrongly believed drops a fix from a release. So only a statement counts, such as "Backport of #12 to
1.0.x.", and never a sentence that goes on to say something else, such as "Backport of #12 broke the build".
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from ..git.objects import Commit
from . import messages

WORD = r"(?:back[- ]?port(?:s|ed|ing)?|cherry[- ]?pick(?:s|ed|ing)?|forward[- ]?port(?:s|ed)?)"
SHORTEST_HASH = 7

_LONGEST_LINE = 2000
_HASH = rf"[0-9a-f]{{{SHORTEST_HASH},64}}\b"
_LINK = r"https?://[\w.:/-]+?/(?P<linked>[\w.-]+)/(?:-/)?(?:pulls?|merge_requests)/"
_REFERENCE = re.compile(
    rf"(?:{_LINK}|(?<![\w.-])[\w.-]+/(?P<named>[\w.-]+)[#!]|{messages.NUMBER_SIGN})(?P<number>\d{{1,9}})\b(?:/(?P<at>{_HASH}))?"
    rf"|(?:https?://[\w.:/-]+/commit/|\b)(?P<hash>{_HASH})",
    re.IGNORECASE,
)
_ONE = "(?:" + re.sub(r"\?P<\w+>", "?:", _REFERENCE.pattern) + ")"
_SEVERAL = rf"{_ONE}(?:(?:,? and |, ?| [&+] | )(?:commit )?{_ONE})*"
# A branch has a digit or a slash in its name, or one of the usual names.
_BRANCH = r"[`'\"]?(?:(?=[\w.-]*[\d/])[\w./-]*\w|main|master|trunk|develop|stable|release|maintenance)[`'\"]?"
_PLACE = rf"(?:as merged )?(?:to|into|onto|on|from|for|in) (?:the )?(?:branch )?{_BRANCH}(?: branch)?"
_STATEMENT = (
    r"(?:this (?:(?:PR|commit|change|pull request) )?(?:is (?:an? |the )?)?)?"
    r"(?:(?:manual|automated|automatic|clean|missed|squashed)(?:ly)? )?"
    rf"{WORD}(?: {_PLACE})?(?:[ -](?:of|from))?:? ?(?:(?:commits?|PRs?|pull requests?):? )?"
    rf"(?P<references>{_SEVERAL})(?: {_PLACE})*(?: by @?[\w-]+)?"
)
# These three are slow to compile, so `re` does that when they are first used.
_SENTENCE = rf"(?i){_STATEMENT}(?:[.)*_ ]*$|[.:;] | [-\u2013\u2014] | ?\(|\) )"
_IN_BRACKETS = rf"(?i) ?[(\[](?:{_STATEMENT}|(?P<first>{_ONE}) {WORD})[)\]]|^(?P<unopened>{_ONE}) {WORD}\]"
_TRAILER = rf"(?i)(?:x-)?original[- ](?:commit|PR|pull[- ]request): *(?P<references>{_SEVERAL})$"
_LEAD_IN = re.compile(
    rf"(?:this (?:\w+ )?(?:is an? )?)?{WORD}(?: of)?(?: (?:the following|these))?"
    rf"(?: (?:commits|PRs|pull requests|fixes|changes))?(?: {_PLACE})*:",
    re.IGNORECASE,
)
_ITEM = re.compile(rf"[*-] +(?P<references>{_ONE})(?:$|: | - | \()", re.IGNORECASE)
_MERGED_BRANCH = re.compile(
    r"(?:Merge pull request #\d+ from [^/ ]+/|Merge (?:remote-tracking )?branch '(?:origin/)?)(?P<name>[^ ']+)",
    re.IGNORECASE,
)
_BACKPORT_BRANCH = re.compile(
    rf"(?:patchback/|auto-)?(?:{WORD}|mergify/bp)"
    rf"(?:(?:[/-]\S+?)??[/-](?:(?P<hash>{_HASH})/)?pr[- ]|[/_-])"
    r"(?P<numbers>\d{1,9}(?:-\d{2,9})*)(?:-(?:to|on)-\S+)?(?= |$)",
    re.IGNORECASE,
)
_SERIES = r"(?:[a-z]+[/ -])?v?\d+(?:\.(?:\d+|x))+[\w./-]*|stable|release/[\w.-]+"
_MARK = re.compile(
    rf"[(\[](?:(?:{_SERIES}) )?{WORD}(?: (?:to )?{_BRANCH})?[)\]]:? *|\[(?:{_SERIES})\]:? *"
    rf"|{WORD}(?: (?:to )?{_BRANCH})?: +",
    re.IGNORECASE,
)
_CALLED_BACKPORT = re.compile(rf"^(?:\[[^\]]*\] ?)*{WORD}(?![\w.-])|[(\[][^()\[\]]*\b{WORD}(?![\w.-])", re.IGNORECASE)
_MAINTENANCE_PREFIX = re.compile(r"\[[^\]]*(?:\d\.x|/v?\d+\.\d)[^\]]*\]", re.IGNORECASE)
_PARTIAL = re.compile(
    rf"\bpart(?:ial|ially|ly) {WORD}|\((?:partial|partially|in part|part \d|\d+/\d+\))|\b(?:tests?|docs?)[ -]only\b"
    rf"|\b(?:only|just|without|except) (?:the|its)\b|^{WORD} (?:the )?(?:some|parts? of|half|tests? (?:of|for|from))\b",
    re.IGNORECASE,
)
_FOLLOW_UP = re.compile(
    rf"\bfollow[- ]?up\b|^(?:fixup|amend)!|\b(?:fix|fixes|after|before|for|broken by) (?:the )?{WORD}"
    # In `Mend a crash caused by (#12)`, the number belongs to the sentence.
    r"|\b(?:from|by|of|after|since|see|introduced in)$",
    re.IGNORECASE,
)
_QUOTED = re.compile(r'["“].*["”]')
_HAS_WORD = re.compile(rf"{WORD}|original|mergify/", re.IGNORECASE)


@dataclass(frozen=True)
class PullReference:
    number: int
    repository: str | None = None
    """The name of its repository, where the reference gives one."""
    is_link: bool = False

    def is_in(self, repository: str | None) -> bool:
        """Where our own name is unknown, a link is taken as ours, and `owner/name#12` as somebody else's."""
        if self.repository is None:
            return True
        if repository is None:
            return self.is_link
        return self.repository.lower() == repository.lower()


@dataclass(frozen=True)
class Claims:
    """The commits and pull requests that a message says it copies."""

    picks: tuple[tuple[str, ...], ...] = ()
    """For each change, its hashes, which may be abbreviated. A pick of a pick has several."""
    pulls: tuple[PullReference, ...] = ()

    @property
    def hashes(self) -> list[str]:
        return [sha for pick in self.picks for sha in pick]

    def numbers(self, repository: str | None) -> list[int]:
        return list(dict.fromkeys(pull.number for pull in self.pulls if pull.is_in(repository)))


@lru_cache(maxsize=1 << 16)
def claims(commit: Commit) -> Claims:
    if not _HAS_WORD.search(commit.message):
        return Claims()
    picks: list[tuple[str, ...]] = []
    pulls: list[PullReference] = []
    for references, is_same_change in _statements(commit):
        for found in _REFERENCE.finditer(references):
            if found["number"]:
                repository = found["linked"] or found["named"]
                pulls.append(PullReference(int(found["number"]), repository, is_link=bool(found["linked"])))
            sha = (found["hash"] or found["at"] or "").lower()
            if not sha or any(same_hash(sha, known) for pick in picks for known in pick):
                continue
            if is_same_change and picks:
                picks[-1] += (sha,)
            else:
                picks.append((sha,))
    return Claims(tuple(picks), tuple(pulls))


def numbers(commit: Commit) -> list[int]:
    """Every number that a backport may go by: its own, and those of its originals."""
    listed = [number for _, number in quoted_subjects(commit)]
    return [*messages.pull_requests(commit), *claims(commit).numbers(None), *listed]


def mentioned_numbers(commit: Commit) -> list[int]:
    """Every number in the message that may be a pull request's, whatever is said of it."""
    text = "\n".join([commit.subject[:_LONGEST_LINE], *_body(commit)])
    found = [reference["number"] for reference in _REFERENCE.finditer(text) if reference["number"]]
    if branch := _MERGED_BRANCH.match(commit.subject):
        found += re.findall(r"(?<![\d.])\d{1,9}(?![\d.])", branch["name"])
    return [int(number) for number in found]


@lru_cache(maxsize=1 << 16)
def quoted_subjects(commit: Commit) -> tuple[tuple[str, int], ...]:
    """The titles and numbers of the commits that the body lists as squashed or backported into this one."""
    found: list[tuple[str, int]] = []
    lines = _body(commit)
    lead_in = ""
    for row, line in enumerate(lines):
        if line.endswith(":"):
            lead_in = line
        text = line.lstrip("*- ")
        closing = messages.closing_numbers(text)
        if not closing or f'Revert "{text}"' in commit.message:
            continue
        is_squashed = line.startswith("* ") and lines[0].startswith("* ") and not any(lines[row + 1 : row + 2])
        is_listed = _LEAD_IN.fullmatch(lead_in) if lead_in else is_marked(commit)
        if is_squashed or is_listed:
            found += [(_without_marks(text), number) for number in closing]
    return tuple(found)


@lru_cache(maxsize=1 << 16)
def is_called_backport(commit: Commit) -> bool:
    """Whether the title or the merged branch has the word for it, or the title opens with a branch: `[1.0.x]`."""
    text = _QUOTED.sub("", messages.title(commit))
    if _CALLED_BACKPORT.search(text) or _MAINTENANCE_PREFIX.match(text):
        return True
    branch = _MERGED_BRANCH.match(commit.subject)
    return bool(branch and re.match(rf"(?:patchback/|auto-)?{WORD}", branch["name"], re.IGNORECASE))


def is_marked(commit: Commit) -> bool:
    """Whether the commit looks like a backport at all, if only by a version before its title: `[3.12] Fix it`."""
    return is_called_backport(commit) or bool(_MARK.match(messages.title(commit)))


def may_be_copy(commit: Commit) -> bool:
    """Whether anything in the message points beyond the commit itself."""
    return claims(commit) != Claims() or is_marked(commit) or len(set(numbers(commit))) > 1


def is_batch(commit: Commit) -> bool:
    """Whether the subject is worded as `Backport two fixes (#10) (#11) (#20)`."""
    text = messages.title(commit)
    return bool(_CALLED_BACKPORT.match(text)) and not _PARTIAL.search(text) and not is_follow_up(commit)


def holds_more_than_its_picks(commit: Commit) -> bool:
    """Whether the message lists more changes than it gives hashes for, as a squash of a pick and other work does."""
    claimed = claims(commit)
    changes = {title for title, _ in quoted_subjects(commit)}
    batched = messages.closing_numbers(commit.subject)[:-1] if is_batch(commit) else []
    if max(len(claimed.numbers(None)), len(changes), len(batched)) > len(claimed.hashes):
        return True
    _, picked, rest = commit.message.rpartition("(cherry picked from commit ")
    return bool(picked) and "\n\n* " in rest


def is_follow_up(commit: Commit) -> bool:
    """Whether the title says that this only adds to another change, or holds a part of it."""
    text = messages.title(commit)
    return bool(_FOLLOW_UP.search(text) or _PARTIAL.search(text))


@lru_cache(maxsize=1 << 16)
def title(commit: Commit) -> str:
    """The title without what a backport adds to its original's."""
    return _without_marks(messages.title(commit))


def same_title(copy: Commit, source: Commit) -> bool:
    return title(copy) == title(source) or messages.title(copy).endswith(f"] {messages.title(source)}")


def same_hash(one: str, other: str) -> bool:
    """Either may be abbreviated."""
    return one.startswith(other) or other.startswith(one)


def _without_marks(subject: str) -> str:
    text = messages.without_numbers(subject[:_LONGEST_LINE])
    if not text.startswith(("[", "(")) and not _HAS_WORD.search(text):
        return text
    if not _QUOTED.search(text) or re.match(_IN_BRACKETS, text):
        text = re.sub(_IN_BRACKETS, "", text).strip()
    while mark := _MARK.match(text):
        text = text[mark.end() :]
    if statement := re.match(_SENTENCE, text):
        text = text[statement.end() :]
        if statement[0].endswith("("):
            text = text.removesuffix(")")
    return messages.without_numbers(text) or messages.without_numbers(subject)


def _body(commit: Commit) -> list[str]:
    """The lines after the subject. Indented text is a quotation and is left out, unless it is a list or git's own."""
    body = commit.message.strip().partition("\n\n")[2].strip("\n")
    is_squash = "Squashed commit of the following:" in commit.message
    lines = []
    for line in body.split("\n"):
        is_quotation = line.startswith(("  ", "\t")) and not line.lstrip().startswith(("* ", "- ")) and not is_squash
        lines.append("" if is_quotation else line.strip()[:_LONGEST_LINE])
    return lines


def _statements(commit: Commit) -> Iterator[tuple[str, bool]]:
    """The references in each statement that this commit is a copy, and whether it is about the last one's change."""
    for references in _subject_statements(commit):
        yield references, False
    lines = _body(commit)
    in_list = False
    for row, line in enumerate(lines):
        if _LEAD_IN.fullmatch(line):
            in_list = True
        elif line and not line.startswith(("* ", "- ")):
            in_list = False
        found = re.match(_TRAILER, line) or (in_list and _ITEM.match(line)) or _sentence_at(lines, row)
        if found and not _PARTIAL.search(line):
            # Each `cherry-pick -x` of a pick adds its line right under the last one's.
            yield found["references"], row > 0 and lines[row - 1].startswith("(cherry picked from commit ")


def _subject_statements(commit: Commit) -> Iterator[str]:
    branch = _MERGED_BRANCH.match(commit.subject)
    # GitHub offers the branch's name as a title, so a squash may have that for its subject.
    named = _BACKPORT_BRANCH.match(branch["name"] if branch else commit.subject)
    if named and (branch or "/" in named[0]) and not is_follow_up(commit):
        yield " ".join([named["hash"] or "", *(f"#{number}" for number in named["numbers"].split("-"))])
    text = _QUOTED.sub('""', messages.title(commit)[:_LONGEST_LINE])
    if _PARTIAL.search(text):
        return
    for found in re.finditer(_IN_BRACKETS, text):
        yield found["references"] or found["first"] or found["unopened"]
    while mark := _MARK.match(text):
        if re.match(_SENTENCE, text):
            break
        text = text[mark.end() :]
    if statement := re.match(_SENTENCE, text):
        yield statement["references"]


def _sentence_at(lines: list[str], row: int) -> re.Match[str] | None:
    """The statement that opens this line, unless the line only goes on with the sentence above it."""
    line = lines[row]
    above = lines[row - 1] if row else ""
    is_prose = above[-1:].isalpha() and not re.match(r"[\w-]+: ", above)
    if is_prose and line[:1].islower():
        return None
    below = lines[row + 1] if row + 1 < len(lines) else ""
    if not line.endswith((".", ")")) and re.match(rf"[a-z]+ |{_ONE}", below) and not _HAS_WORD.match(below):
        line = f"{line} {below}"
    return re.match(_SENTENCE, line.lstrip("*_-( "))
