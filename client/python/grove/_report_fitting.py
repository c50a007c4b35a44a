"""Fits an executor's reports into the messages that a server takes."""

from collections.abc import Sequence

from grove import v1

# What every server takes by default.
HELLO_BYTES = 1 << 20
# At least what a message grows by when it is nested in another.
FRAMING_BYTES = 8


def _without(report: v1.Report, *fields: str) -> v1.Report:
    return v1.Report(**{field.name: value for field, value in report.ListFields()
                        if field.name not in fields})


def without_values(report: v1.Report) -> v1.Report:
    return _without(report, "progress", "outputs")


def list_executions(hello: v1.Hello, reports: Sequence[v1.Report], limit: int) -> list[bool]:
    """Lists every report in `hello`, and returns for each whether it is whole there.

    Room within `limit` goes to ends first, then to running actions' outputs, then to progress. An
    end that does not fit is listed as not yet reached, so that the server waits for all of it.
    """
    listed = [_placeholder(report) for report in reports]
    room = limit - hello.ByteSize() - FRAMING_BYTES
    room -= sum(report.ByteSize() + FRAMING_BYTES for report in listed)

    def offer(index: int, fuller: v1.Report) -> None:
        nonlocal room
        if (growth := fuller.ByteSize() - listed[index].ByteSize()) <= max(room, 0):
            room -= growth
            listed[index] = fuller

    going = [report.state in (v1.Report.RUNNING, v1.Report.STOPPING) for report in reports]
    for index, report in enumerate(reports):
        if not going[index]:
            offer(index, report)
    for index, report in enumerate(reports):
        if going[index]:
            offer(index, _without(report, "progress"))
    for index, report in enumerate(reports):
        if going[index]:
            offer(index, report)
    hello.executions.extend(listed)
    return [entry is report for entry, report in zip(listed, reports)]


def _placeholder(report: v1.Report) -> v1.Report:
    going = report.state in (v1.Report.RUNNING, v1.Report.FINISHED)
    return v1.Report(execution_id=report.execution_id, tree_id=report.tree_id,
                     halt_requested=report.halt_requested, halt_unasked=report.halt_unasked,
                     answered=report.answered,
                     state=v1.Report.RUNNING if going else v1.Report.STOPPING)


def fit_report(report: v1.Report, limit: int) -> None:
    """Leaves out what takes `report` past `limit`. A success without its outputs is a failure."""
    if report.ByteSize() + FRAMING_BYTES <= limit:
        return
    if (size := _without(report, "progress").ByteSize() + FRAMING_BYTES) <= limit:
        report.ClearField("progress")
        return
    report.ClearField("outputs")
    if report.ByteSize() + FRAMING_BYTES > limit:
        report.ClearField("progress")
    if report.status == v1.SUCCESS:
        report.status = v1.FAILURE
        report.error_message = (f"cannot send the outputs: they take {size} bytes, and the "
                                f"server's limit is {limit}")
