"""The server's URLs, and its errors, which are all JSON."""

import functools
import json
import logging
import secrets
from collections.abc import Awaitable, Callable
from pathlib import Path

import jinja2
from aiohttp import web

from nmt_nas.errors import InputError
from nmt_nas.exports import Exported
from nmt_nas.serving import protocol
from nmt_nas.serving.batching import Batcher, BusyError
from nmt_nas.serving.config import ServeConfig
from nmt_nas.serving.servable import Servable

_log = logging.getLogger(__name__)
_MODEL_URLS = ("/v1/models/{name:[^/:]+}", "/v1/models/{name:[^/:]+}/versions/{version:[0-9]+}")
_as_json = functools.partial(json.dumps, ensure_ascii=False)
Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


class Routes:
    def __init__(
        self, config: ServeConfig, export: Exported, servable: Servable, batcher: Batcher
    ) -> None:
        self._config = config
        self._export = export
        self._version = export.version
        self._servable = servable
        self._batcher = batcher
        templates = jinja2.FileSystemLoader(Path(__file__).parent)
        self._page = jinja2.Environment(loader=templates, autoescape=True).get_template("page.html")

    def application(self) -> web.Application:
        application = web.Application(
            middlewares=[_errors_as_json], client_max_size=self._config.max_request_bytes
        )
        application.router.add_get("/", self._front_page)
        for url in _MODEL_URLS:
            application.router.add_get(url, self._status)
            application.router.add_get(f"{url}/metadata", self._metadata)
            application.router.add_post(f"{url}:predict", self._predict)
        return application

    async def _front_page(self, request: web.Request) -> web.Response:
        nonce = secrets.token_urlsafe()
        page = self._page.render(
            name=self._config.model_name,
            version=self._version,
            about=self._export.about,
            inputs=list(self._servable.inputs),
            outputs=list(self._servable.outputs),
            nonce=nonce,
        )
        policy = f"default-src 'none'; connect-src 'self'; script-src 'nonce-{nonce}'"
        headers = {"Content-Security-Policy": f"{policy}; style-src 'nonce-{nonce}'"}
        return web.Response(text=page, content_type="text/html", headers=headers)

    async def _status(self, request: web.Request) -> web.Response:
        self._check_model(request)
        return web.json_response(protocol.status(self._version))

    async def _metadata(self, request: web.Request) -> web.Response:
        self._check_model(request)
        name = self._config.model_name
        return web.json_response(protocol.metadata(self._servable, name, self._version))

    async def _predict(self, request: web.Request) -> web.Response:
        self._check_model(request)
        limit = self._config.max_request_bytes
        if (request.content_length or 0) > limit:  # Reading it would only find the same.
            raise web.HTTPRequestEntityTooLarge(limit, request.content_length or 0)
        asked = protocol.read_request(await request.read(), self._servable.inputs)
        predictions = await self._batcher.predict(asked.instances)
        return web.json_response(asked.answer(predictions), dumps=_as_json)

    def _check_model(self, request: web.Request) -> None:
        name = request.match_info["name"]
        version = request.match_info.get("version")
        has_version = version is None or version.lstrip("0") == str(self._version).lstrip("0")
        if name != self._config.model_name or not has_version:
            wanted = f"Latest({name})" if version is None else f"Specific({name}, {version})"
            raise web.HTTPNotFound(text=f"Servable not found for request: {wanted}")


@web.middleware
async def _errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except InputError as error:
        status, message = 400, str(error)
    except (web.RequestPayloadError, ConnectionError):
        status, message = 400, "The request's body is cut off, or wrongly compressed."
    except web.HTTPException as error:
        status, message = error.status, error.text or error.reason
    except BusyError:
        status, message = 503, "Too many texts are waiting. Try again later."
    except Exception as error:
        _log.warning("A request failed: %s: %s", type(error).__name__, error)
        status, message = 500, "The model failed. The server's log has the cause."
    return web.json_response({"error": message}, status=status)
