"""Who may ask what. A page from another site can reach a loopback server too, by its address or by rebinding a name."""

import hmac
import ipaddress
import socket
from dataclasses import dataclass
from urllib.parse import urlencode, urlsplit

from flask import Flask, Response, redirect, request
from werkzeug.exceptions import Forbidden, NotFound, Unauthorized
from werkzeug.middleware.dispatcher import DispatcherMiddleware
from werkzeug.wrappers import Response as BaseResponse

_HEADERS = {
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "strict-origin",
    "X-Content-Type-Options": "nosniff",
}


@dataclass(frozen=True)
class Access:
    token: str = ""
    """Without one, only loopback names are answered."""
    public_url: str = ""
    """Where users find the viewer, if that is by a name of its own or through a proxy."""
    secret_path: str = ""
    """If given, all is served under this path alone. Only those who were told it can frame the page, so they may."""


def guard(app: Flask, access: Access) -> None:
    public = urlsplit(access.public_url)
    if access.secret_path:
        app.wsgi_app = DispatcherMiddleware(NotFound(), {f"/{access.secret_path}": app.wsgi_app})  # type: ignore[method-assign]

    @app.before_request
    def check() -> BaseResponse | None:
        host = _hostname(request.headers.get("Host", ""))
        if not access.token and not is_loopback(host):
            raise Forbidden("This viewer answers only as localhost. Set DGSIM_TOKEN to reach it by another name.")
        if access.token and not any(_same(offer, access.token) for offer in _offers()):
            wrong = "That token is wrong, or out of date. " if any(_offers()) else ""
            raise Unauthorized(f"{wrong}This viewer needs its token: `DGSIM_TOKEN`, or else the one that it printed.")
        if access.token and request.path == "/" and "token" in request.values:
            # So that the token stays out of the address bar, the history and the links that people copy.
            others = urlencode([pair for pair in request.args.items(multi=True) if pair[0] != "token"])
            return redirect(f"./?{others}" if others else "./")
        if request.method not in ("GET", "HEAD"):
            if not (is_loopback(host) or _is_address(host) or host in (socket.gethostname().lower(), public.hostname)):
                raise Forbidden("Runs can't be steered through this host name. Put the viewer's URL in DGSIM_VIZ.")
            _check_origin(public.netloc)
        return None

    @app.after_request
    def amend(response: Response) -> Response:
        response.headers.update(_HEADERS)
        if not access.secret_path:
            response.headers["Content-Security-Policy"] = "frame-ancestors 'none'"
        if response.status_code == 401:
            response.headers["WWW-Authenticate"] = "Bearer"
        if access.token and _same(_given(), access.token):
            # With no path, a cookie is for the page's folder as the browser sees it, and not for all of a proxy's site.
            path = None if request.path == "/" else public.path or "/"
            secure = (request.origin or access.public_url).lower().startswith("https:")
            response.set_cookie(_cookie(), access.token, path=path, httponly=True, samesite="Lax", secure=secure)
        return response


def is_loopback(host: str) -> bool:
    return host == "localhost" or (_is_address(host) and ipaddress.ip_address(host).is_loopback)


def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


def _hostname(authority: str) -> str:
    try:
        return "" if "@" in authority else urlsplit(f"//{authority}").hostname or ""
    except ValueError:
        return ""


def _check_origin(public_authority: str) -> None:
    """Browsers name the origin of every POST. Other clients name none, and act for nobody else."""
    if (origin := request.headers.get("Origin")) is None:
        return
    if origin.partition("://")[2] not in {request.headers["Host"], public_authority} - {""}:
        raise Forbidden("Only the viewer's own page may steer a run.")


def _offers() -> list[str]:
    bearer = request.authorization.token if request.authorization else None
    return [bearer or "", _given(), *request.cookies.getlist(_cookie())]


def _given() -> str:
    """In the address, or in the page's form, where it may have been pasted with a space."""
    return (request.form.get("token", "") or request.args.get("token", "")).strip()


def _cookie() -> str:
    """A browser shares a host's cookies between its ports, and so between its viewers."""
    return f"dgsim-{request.environ['SERVER_PORT']}"


def _same(offer: str, token: str) -> bool:
    return hmac.compare_digest(offer.encode(errors="replace"), token.encode())
