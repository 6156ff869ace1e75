"""`serve`: picks the engine for an export, and runs the server."""

from pathlib import Path

from nmt_nas import exports
from nmt_nas.runtime import count_cores
from nmt_nas.serving.config import ServeConfig
from nmt_nas.serving.servable import Servable
from nmt_nas.settings import Values
from nmt_nas.training.config import DeviceConfig


def serve(values: Values) -> None:
    config = ServeConfig.from_values(values)
    config.require("export_dir")
    export = exports.Exported.open(Path(config.export_dir).expanduser())
    servable = load_engine(export, DeviceConfig.from_values(values))

    from nmt_nas.serving import server

    server.run(config, export, servable)


def load_engine(export: exports.Exported, devices: DeviceConfig) -> Servable:
    """Imports only the engine that the export needs."""
    if export.format == exports.CTRANSLATE2:
        from nmt_nas.serving.ctranslate2_engine import CTranslate2Engine

        return CTranslate2Engine(export, devices.num_inter_threads or count_cores())

    from nmt_nas.serving.saved_model_engine import SavedModelEngine
    from nmt_nas.training.devices import Devices

    return SavedModelEngine(export, Devices.local(devices, quiet=True).lanes)
