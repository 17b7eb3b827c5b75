"""Keeping a web application from the other users of a machine, who can all reach its port."""

import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import urlencode
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from werkzeug import Request, Response
from werkzeug.utils import redirect

_REFUSAL = "This needs a token. Open the whole address that psiforge ui printed.\n"


@dataclass(frozen=True)
class TokenCheck:
    """WSGI middleware that passes on only requests with the token.

    The token may come as `?token=`, as a bearer token, or in the cookie that a browser gets when
    it opens an address with the first.
    """

    application: WSGIApplication
    token: str
    cookie: str  # its name, which must differ for each port, since cookies don't

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        return self._responder(Request(environ, populate_request=False))(environ, start_response)

    def _responder(self, request: Request) -> WSGIApplication:
        if self._is_token(request.args.get("token")):
            query = urlencode([pair for pair in request.args.items(True) if pair[0] != "token"])
            if "text/html" in request.accept_mimetypes.values():
                return self._welcome(f"{request.base_url}?{query}".removesuffix("?"))
            request.environ["QUERY_STRING"] = query  # so that no application can log it
            return self.application
        if self._is_token(request.authorization.token if request.authorization else None):
            return self.application
        # A browser also sends the cookie on behalf of a page from another port of this host.
        is_own_page = request.origin in (None, request.host_url.rstrip("/"))
        if is_own_page and self._is_token(request.cookies.get(self.cookie)):
            return self.application
        return Response(_REFUSAL, 401, {"WWW-Authenticate": "Bearer"})

    def _welcome(self, address: str) -> Response:
        """Move the token from a browser's address bar into a cookie."""
        response = redirect(address)
        response.set_cookie(self.cookie, self.token, httponly=True, samesite="Lax")
        return response

    def _is_token(self, given: str | None) -> bool:
        return bool(given) and secrets.compare_digest(str(given).encode(), self.token.encode())
