"""Reading the version of any commit, which may be older than the settings, or on another branch."""

from collections.abc import Sequence
from dataclasses import replace

from .. import settings
from ..git import objects
from ..project import Project
from . import drift
from .discovery import discover, places
from .sites import Group, Site, VersionSettings
from .trees import Checkout, Snapshot, Tree


def read(project: Project, revision: str, *, search: bool = True) -> drift.Reading:
    """Read a commit by its own `[version]` settings. If it has none, the checkout's are used as far as they fit.

    `search` then looks for sites that only the commit has, which takes seconds in a large repository.
    """
    commit = project.repo.resolve(revision)
    tree = Snapshot(project.repo, commit)
    own = settings.load_from(lambda name: objects.read_file(project.repo, commit, name))
    if "version" in own.tables or "version" not in project.settings.tables:
        # Tags belong to the whole repository, so today's settings say how they are named.
        return drift.read(replace(project, settings=replace(own, general=project.settings.general)), tree)
    return _read_by_checkout(project, tree, search)


def group_settings(project: Project, revision: str) -> dict[str, Group]:
    """A commit's groups. They come from settings alone, so a project without any is not searched."""
    commit = project.repo.resolve(revision)
    own = settings.load_from(lambda name: objects.read_file(project.repo, commit, name))
    if "version" in own.tables:
        return own.table("version", VersionSettings).groups
    return _fitting_groups(project.settings.table("version", VersionSettings), Snapshot(project.repo, commit))


def _read_by_checkout(project: Project, tree: Snapshot, search: bool) -> drift.Reading:
    given = project.settings.table("version", VersionSettings)
    listed = given.sites or ()
    locks = None if given.locks is None else tuple(tree.read(given.locks))
    groups = _fitting_groups(given, tree)
    if not given.lists_sites:
        return drift.read_as(project, tree, VersionSettings(locks=locks, groups=groups))

    checkout = Checkout(project.repo)
    fitted = VersionSettings(_fitting(listed, tree), given.from_tags, locks, groups)
    fits_wholly = fitted.sites == listed and groups == given.groups
    if not fits_wholly:
        # A site that matches nothing in the checkout either is a mistake in the settings.
        drift.read_sites(project, checkout, given)
    has_source = given.from_tags or (fitted.sites or ())[:1] == listed[:1]
    if not has_source or (search and not (fits_wholly and _goes_on_from(checkout, tree))):
        fitted = _with_own_sites(project, tree, checkout, given, fitted)
    reading = drift.read_sites(project, tree, fitted)
    every_site = [*listed, *(site for group in given.groups.values() for site in group.sites)]
    present = every_site if fits_wholly else _fitting(every_site, tree)
    missing = [site for site in every_site if site not in present]
    warnings = [f"{tree.head[:10]} has no `{site.pattern}` in {site.path}, so that is not bumped." for site in missing]
    return replace(reading, warnings=(*reading.warnings, *warnings))


def _goes_on_from(checkout: Checkout, tree: Snapshot) -> bool:
    head = checkout.head
    return head is not None and (head == tree.head or tree.repo.is_ancestor(head, tree.head))


def _with_own_sites(
    project: Project, tree: Snapshot, checkout: Checkout, given: VersionSettings, fitted: VersionSettings
) -> VersionSettings:
    """Add the sites that the commit has and the checkout lacks. The version itself may be stated in one of them."""
    found = discover(project, tree, VersionSettings(groups=fitted.groups)).settings
    listed, own = fitted.sites or (), found.sites or ()
    extra = _only_there(own, listed, tree, checkout)
    sites, from_tags = (*listed, *extra), given.from_tags
    lost_source = not given.from_tags and listed[:1] != (given.sites or ())[:1]
    if found.from_tags:
        from_tags = from_tags or lost_source
    elif own and (lost_source or (given.from_tags and own[0] in extra)):
        sites, from_tags = tuple(dict.fromkeys((own[0], *sites))), False
    own_locks = [path for path in found.locks or () if not checkout.read([path])]
    return VersionSettings(sites, from_tags, (*(fitted.locks or ()), *own_locks), fitted.groups)


def _fitting(sites: Sequence[Site], tree: Tree) -> tuple[Site, ...]:
    documents = tree.read({site.path for site in sites})
    return tuple(site for site in sites if site.path in documents and site.find(documents[site.path]))


def _fitting_groups(given: VersionSettings, tree: Snapshot) -> dict[str, Group]:
    """The groups that the commit already has: those whose first site is there."""
    groups = {}
    for name, group in given.groups.items():
        sites = _fitting(group.sites, tree)
        if sites[:1] == group.sites[:1]:
            present = tuple(folder for folder in group.packages if drift.holds_package(tree, folder))
            groups[name] = Group(sites, group.tag, present)
    return groups


def _only_there(found: Sequence[Site], listed: Sequence[Site], tree: Tree, checkout: Checkout) -> tuple[Site, ...]:
    """The sites that the settings could not have listed. One that the checkout has too was left out on purpose."""
    in_checkout = _fitting(found, checkout)
    covered = places(listed, tree)
    return tuple(site for site in found if site not in in_checkout and not places([site], tree) & covered)
