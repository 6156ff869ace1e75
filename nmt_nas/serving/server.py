"""Listens until a signal comes, and then finishes the requests that it has begun."""

import asyncio
import contextlib
import logging
import signal
from collections.abc import AsyncIterator

from aiohttp import web

from nmt_nas.errors import InputError
from nmt_nas.exports import Exported
from nmt_nas.serving.batching import Batcher
from nmt_nas.serving.config import ServeConfig
from nmt_nas.serving.routes import Routes
from nmt_nas.serving.servable import Servable

_log = logging.getLogger(__name__)
_SECONDS_TO_FINISH = 120
_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
# For each request that is not HTTP, aiohttp would log a traceback. The client is told, too.
_silent = logging.Logger("aiohttp", logging.CRITICAL)


def run(config: ServeConfig, export: Exported, servable: Servable) -> None:
    servable.predict([dict.fromkeys(servable.inputs, "1")])  # The first call takes seconds.
    asyncio.run(_until_signal(config, export, servable))


@contextlib.asynccontextmanager
async def listening(
    config: ServeConfig, export: Exported, servable: Servable
) -> AsyncIterator[str]:
    """Gives the front page's URL."""
    batcher = Batcher(servable, config.max_batch_size, config.max_waiting)
    runner = web.AppRunner(
        Routes(config, export, servable, batcher).application(),
        access_log=None,
        logger=_silent,
        shutdown_timeout=_SECONDS_TO_FINISH,
    )
    async with batcher.running():
        await runner.setup()
        try:
            yield await _listen(runner, config)
        finally:
            await runner.cleanup()


async def _listen(runner: web.AppRunner, config: ServeConfig) -> str:
    try:
        await web.TCPSite(runner, config.host, config.port).start()
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"Cannot listen on --host={config.host} --port={config.port}: {error}"
        ) from None
    host, port, *_ = runner.addresses[0]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


async def _until_signal(config: ServeConfig, export: Exported, servable: Servable) -> None:
    loop = asyncio.get_running_loop()
    is_stopped = asyncio.Event()
    for number in _STOP_SIGNALS:
        loop.add_signal_handler(number, is_stopped.set)
    async with listening(config, export, servable) as url:
        _log.info("Serving %s. Try it at %s", export.saved_model, url)
        print(f"{url}/v1/models/{config.model_name}:predict", flush=True)
        await is_stopped.wait()
        for number in _STOP_SIGNALS:  # A second one does not wait.
            loop.remove_signal_handler(number)
        _log.info("Finishing the requests that have begun.")
