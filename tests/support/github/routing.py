"""What a module in `routes` is written with."""

import re
import zlib
from dataclasses import dataclass
from urllib.parse import urlencode

from .server import Request, Response

ROUTES = []


class Refused(Exception):
    """Raised by a route to answer with one of GitHub's errors."""

    def __init__(self, status, message, *errors):
        self.response = Response(status, {"message": message, **({"errors": errors} if errors else {})})


def invalid(message):
    return Refused(422, "Validation Failed", {"code": "custom", "message": message})


def found(value):
    if value is None:
        raise Refused(404, "Not Found")
    return value


def route(method, template):
    """Serve a path, spelled as in GitHub's OpenAPI description, with a function of a `Call` and the path's fields.

    `{owner}` and `{repo}` become `call.repo`. Fields that end in `_id` or `number` are integers, and `{branch}`
    and `{ref}` may hold slashes. The function returns a Response, or else the JSON of a 200.
    """

    def field(match):
        name = match[1]
        shape = r"\d+" if _is_number(name) else ".+" if name in ("branch", "ref") else "[^/]+"
        return f"(?P<{name}>{shape})"

    def register(function):
        ROUTES.append(Route(method, template, re.compile(re.sub(r"\{(\w+)\}", field, template)), function))
        return function

    return register


@dataclass
class Route:
    method: str
    template: str
    pattern: re.Pattern
    function: object


def resolve(method, path):
    """The function for a request, and the fields in its path. The most specific template wins."""
    for candidate in sorted(ROUTES, key=lambda route: -route.template.count("/")):
        if candidate.method == method and (match := candidate.pattern.fullmatch(path)):
            fields = {name: int(text) if _is_number(name) else text for name, text in match.groupdict().items()}
            return candidate.function, fields
    raise Refused(404, "Not Found")


def _is_number(name):
    return name.endswith(("_id", "number"))


@dataclass
class Call:
    github: object
    request: Request
    login: str | None
    repo: object

    def page(self, items, under=None):
        """The page of `items` that was asked for, linked to the next. `under` wraps it, as Actions' listings do."""
        query = self.request.query
        size, number = min(int(query.get("per_page", 30)), self.github.largest_page), int(query.get("page", 1))
        chosen = items[(number - 1) * size : number * size]
        headers = {}
        if number * size < len(items):
            links = {"next": number + 1, "last": -(-len(items) // size)}
            headers["Link"] = ", ".join(
                f'<{self.github.url}{self.request.path}?{urlencode({**query, "page": page})}>; rel="{relation}"'
                for relation, page in links.items()
            )
        return Response(200, {"total_count": len(items), under: chosen} if under else chosen, headers)

    def redirect_to(self, content):
        """Send the client to another host for these bytes, as GitHub does for logs, artifacts and assets."""
        return Response(302, headers={"Location": self.github.storage.put(content)})


def user(login):
    return {"login": login, "id": zlib.crc32(login.encode()), "type": "Bot" if login.endswith("[bot]") else "User"}
