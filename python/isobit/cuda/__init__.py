"""Arrays that stay on an NVIDIA GPU between calls, and the streams that calls are queued on."""

from isobit.cuda._array import Array
from isobit.cuda._streams import stream, synchronize

__all__ = ["Array", "stream", "synchronize"]
