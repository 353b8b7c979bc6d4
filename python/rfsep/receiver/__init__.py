"""Reception with nothing synchronised: acquisition and tracking around a separator."""

from rfsep.receiver.receiver import Receiver
from rfsep.receiver.reception import Reception

__all__ = ["Receiver", "Reception"]
