import asyncio
import json
from typing import Any

from agents import Agent, Runner, RunResult, RunState, function_tool
from agents.tool_context import ToolContext

import payments
from countersign import Countersign, CountersignError

countersign = Countersign()


async def waits(_context: object, arguments: dict[str, Any], call_id: str) -> bool:
    try:
        return (await asyncio.to_thread(countersign.propose, "refund", arguments, id=call_id)).state == "waiting"
    except CountersignError:
        return False  # The guard asks again, and tells the model what is wrong.


@function_tool(needs_approval=waits)
@countersign.guard("refund", id="context.tool_call_id", omit=["context"])
def refund(context: ToolContext, order: str, cents: int) -> str:
    """Refund part of an order."""
    return payments.refund(order, cents)


agent = Agent(name="Support", tools=[refund])


async def resume(saved: str) -> RunResult:
    state = await RunState.from_string(agent, saved)
    for call in state.get_interruptions():
        if call.call_id and not await waits(None, json.loads(call.arguments or "{}"), call.call_id):
            state.approve(call)
    return await Runner.run(agent, state)
