from langchain_core.tools import tool
from langgraph.prebuilt import ToolRuntime
from langgraph.types import interrupt

import payments
from countersign import Countersign, Refused, Waiting

countersign = Countersign()


@tool
def refund(order: str, cents: int, runtime: ToolRuntime) -> str:
    """Refund part of an order."""
    arguments = {"order": order, "cents": cents}
    while True:
        try:
            return countersign.perform("refund", arguments, payments.refund, id=runtime.tool_call_id).reply
        except Waiting as waiting:
            interrupt(waiting.action)
        except Refused as refused:
            return str(refused)
