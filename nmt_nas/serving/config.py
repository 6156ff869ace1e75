"""The flags of `serve`."""

import dataclasses
import re

from nmt_nas.errors import InputError
from nmt_nas.settings import Config, setting


@dataclasses.dataclass(frozen=True)
class ServeConfig(Config):
    """Server"""

    export_dir: str = setting("", "A folder from `export`. Its newest version is served.")
    host: str = setting("127.0.0.1", "The address to listen on. There is no authentication.")
    port: int = setting(8501, "The port; 0 takes a free one.", at_least=0, at_most=65535)
    model_name: str = setting("default", "The name in the URL, as in /v1/models/default:predict.")
    max_batch_size: int = setting(64, "Texts that are computed together.", at_least=1)
    max_request_bytes: int = setting(2**20, "A larger request is refused.", at_least=1)
    max_waiting: int = setting(10_000, "Texts that may wait; more are refused.", at_least=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.normalize("host", self.host.strip())
        self.normalize("model_name", self.model_name.strip())
        if not self.host:  # To a socket, that would mean every interface.
            raise InputError("--host is empty. For every interface, give --host=0.0.0.0.")
        if not re.fullmatch(r"\w[\w.-]*", self.model_name, re.ASCII):
            raise InputError("--model_name takes letters, digits, and _ . or - after the first.")
