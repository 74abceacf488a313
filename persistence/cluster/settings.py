"""Which cluster, and who this member is. Importing this loads neither nats nor cryptography."""

from dataclasses import dataclass, field

from tocsin.persistence.jetstream.settings import BrokerSettings

DEFAULT_NAME = "main"


@dataclass(frozen=True)
class ClusterSettings:
    broker: BrokerSettings  # its addresses, domain and credentials; the stream follows from `name`
    advertise: str
    secret: str = field(repr=False)
    name: str = DEFAULT_NAME

    @property
    def stream(self) -> str:
        return f"TOCSIN_CLUSTER_{self.name}"
