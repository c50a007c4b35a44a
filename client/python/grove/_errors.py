import grpc


class GroveError(Exception):
    """The server refused a call, or could not be reached."""

    def __init__(self, code: grpc.StatusCode, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return f"{self.code.name}: {self.message}"

    @property
    def transient(self) -> bool:
        """Whether no answer came. The call may have taken effect, and may succeed if repeated."""
        return self.code in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED)


def stream_ended() -> GroveError:
    return GroveError(grpc.StatusCode.UNAVAILABLE, "the server ended the stream")


def controller_closed() -> GroveError:
    return GroveError(grpc.StatusCode.CANCELLED, "the controller was closed")


def code_of(number: int) -> grpc.StatusCode:
    return next((c for c in grpc.StatusCode if c.value[0] == number), grpc.StatusCode.UNKNOWN)
