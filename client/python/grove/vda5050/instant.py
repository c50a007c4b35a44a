"""One execution of an instant action leaf."""

import grove
from grove._bridge.jobs import Finished, Job, Stopped, failed
from grove.vda5050.channel import Channel
from grove.vda5050.messages import Json
from grove.vda5050.stop import Doubt


class InstantAction(Job):
    """It is sent once. The standard cannot cancel it, so a halt waits for its end."""

    def __init__(self, channel: Channel, action: Json, result_port: str = "") -> None:
        super().__init__()
        self.action_id: str = action["actionId"]
        self._channel = channel
        self._action = action
        self._result_port = result_port
        # None until it is sent.
        self._doubt: Doubt | None = None

    def halt(self, now: float) -> None:
        if self._doubt is None:
            self.end = Stopped()

    def step(self, now: float) -> None:
        channel, kind = self._channel, self._action["actionType"]
        if self._doubt is None:
            self._doubt = Doubt(channel, channel.send_action(self._action, now))
        if (state := channel.state) is None:
            return
        listed = state.actions.get(self.action_id)
        if listed is None:
            if any(error.reference("actionId") == self.action_id for error in state.errors):
                self.end = failed(f"{kind} was rejected: {state.why_failed(self.action_id)}")
            elif self._doubt.over(now):
                self.end = failed(f"the vehicle does not list {kind}: it was lost on the way, or "
                                  "its outcome was")
        elif listed.status == "FINISHED":
            outputs = {self._result_port: listed.result} if self._result_port else {}
            self.end = Finished(grove.Outcome.success(), outputs)
        elif listed.status == "FAILED":
            self.end = failed(f"{kind} failed: {state.why_failed(self.action_id)}")
        else:
            self.progress = {"status": listed.status}
