"""How to reach a broker. The top-level keys describe the input broker, and `[output]` another for the results."""

import os
import ssl
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self
from urllib.parse import unquote, urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, SecretStr, field_validator, model_validator

from reknitd.errors import BadInput

PORTS = {"mqtt": 1883, "mqtts": 8883, "ws": 80, "wss": 443}


def expand_home(path: Path) -> Path:
    if "\0" in str(path):
        raise ValueError("a path cannot hold a NUL character")
    try:
        return path.expanduser()
    except RuntimeError:
        raise ValueError(f"the path begins with {path.parts[0]}, and no such user has a home folder") from None


UserPath = Annotated[Path, AfterValidator(expand_home)]


class Address(NamedTuple):
    scheme: str
    host: str
    port: int
    path: str

    @classmethod
    def parse(cls, url: str) -> Self:
        """No error quotes the URL, which may hold a password."""
        try:
            parts = urlsplit(url.strip())
            port = parts.port
        except ValueError:
            raise ValueError("the URL has a bad host or port (a password in it must be percent-encoded)") from None
        if parts.scheme not in PORTS or not parts.hostname:
            raise ValueError("the URL must be mqtt://, mqtts://, ws:// or wss:// and a host, as in mqtt://localhost")
        if "@" in parts.path + parts.query + parts.fragment:
            raise ValueError("a password in the URL must be percent-encoded")
        path = (parts.path or "/mqtt") + (f"?{parts.query}" if parts.query else "")
        return cls(parts.scheme, parts.hostname, port or PORTS[parts.scheme], path)

    @property
    def secure(self) -> bool:
        return self.scheme in ("mqtts", "wss")

    def __str__(self) -> str:
        return f"{self.scheme}://{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"


class BrokerOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True, coerce_numbers_to_str=True)

    broker: SecretStr | None = None
    """`mqtt://`, `mqtts://`, `ws://` or `wss://HOST[:PORT]`."""
    username: str | None = None
    """The user name at the broker."""
    password_file: UserPath | None = None
    """A file that holds the password. The systemd credential `password` is used when this is not set."""
    password: SecretStr | None = None
    """The password itself, for where a file cannot be used."""
    ca_file: UserPath | None = None
    """The certificate of a private authority, trusted in place of the system's."""
    cert_file: UserPath | None = None
    """A client certificate."""
    key_file: UserPath | None = None
    """The client certificate's key, unencrypted, unless it is in `cert_file`."""
    client_id: str | None = Field(None, min_length=1)
    """Replaces the id that is made up once and kept in the state folder."""
    protocol: Literal["5", "3.1.1"] = "5"
    """The MQTT version to try first; 5 falls back to 3.1.1."""
    keepalive: int = Field(15, ge=1, le=65535)
    """Seconds between the pings on a quiet connection."""

    @field_validator("broker")
    @classmethod
    def _check_url(cls, url: SecretStr | None) -> SecretStr | None:
        if url is not None:
            Address.parse(url.get_secret_value())
        return url

    @field_validator("protocol", mode="before")
    @classmethod
    def _accept_number(cls, version: object) -> str:
        return str(version)

    @model_validator(mode="after")
    def _check_tls(self) -> Self:
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        if (self.ca_file or self.cert_file) and self.broker and not self.address.secure:
            raise ValueError("ca_file and cert_file need an mqtts:// or wss:// broker; this one is not encrypted")
        return self

    @property
    def address(self) -> Address:
        if not self.broker:
            raise BadInput("no broker is set: give --broker URL, or `broker` in the settings")
        return Address.parse(self.broker.get_secret_value())

    def login(self, credential: str) -> tuple[str | None, str | None]:
        """The user name and the password. Read at each connection, so that a changed file takes effect."""
        url = urlsplit(self.broker.get_secret_value().strip() if self.broker else "")
        username = self.username or unquote(url.username or "") or None
        password = self.password.get_secret_value() if self.password else unquote(url.password or "")
        file = self.password_file
        if not (file or password) and username and (folder := os.environ.get("CREDENTIALS_DIRECTORY")):
            file = Path(folder, credential) if Path(folder, credential).exists() else None
        if file:
            try:
                password = file.read_text("utf-8-sig").rstrip("\r\n")
            except OSError as error:
                raise BadInput(f"cannot read the password file {file}: {error.strerror}") from None
            except UnicodeError:
                raise BadInput(f"the password file {file} is not UTF-8 text") from None
        if password and not username:
            raise BadInput("a password is set, but no username")
        return username, password or None

    def tls(self) -> ssl.SSLContext:
        """The broker's certificate and host name are always verified."""
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
        except OSError as error:
            raise BadInput(f"cannot use the CA certificate {self.ca_file} (ca_file): {error.strerror}") from None
        try:
            if self.cert_file:
                context.load_cert_chain(self.cert_file, self.key_file, password="")  # never prompt
        except OSError as error:
            files = f"{self.cert_file} (cert_file) with the key {self.key_file or self.cert_file}"
            raise BadInput(f"cannot use the client certificate {files}: {error.strerror}") from None
        return context
