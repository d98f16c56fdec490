import json
import unittest

from agents import Model, ModelResponse, Runner, RunState, Usage, set_tracing_disabled
from openai.types.responses import ResponseFunctionToolCall, ResponseOutputMessage, ResponseOutputText

import home
from with_openai_agents import agent, resume


class Scripted(Model):
    """Calls the tool with the prompt as its arguments, and then says what the tool said."""

    async def get_response(self, system_instructions, input, *args, **kwargs):
        if input[-1].get("type") == "function_call_output":
            text = ResponseOutputText(type="output_text", text=input[-1]["output"], annotations=[])
            item = ResponseOutputMessage(type="message", id="m", role="assistant", status="completed", content=[text])
        else:
            call = json.loads(input[0]["content"])
            item = ResponseFunctionToolCall(
                type="function_call", name="refund", call_id=call.pop("id"), arguments=json.dumps(call)
            )
        return ModelResponse(output=[item], usage=Usage(), response_id=None)

    def stream_response(self, *args, **kwargs):
        raise NotImplementedError


def setUpModule():
    set_tracing_disabled(True)
    agent.model = Scripted()
    home.create()
    home.approve_all("ord_standing*")


async def ask(order, cents=100, id="call_1"):
    return await Runner.run(agent, json.dumps({"id": id, "order": order, "cents": cents}))


class Example(unittest.IsolatedAsyncioTestCase):
    async def test_a_state_that_is_resumed_twice_acts_once(self):
        saved = (await ask("ord_1")).to_state().to_string()
        self.assertEqual(len((await resume(saved)).interruptions), 1, "too early, it pauses again")
        self.assertEqual(home.refunds("ord_1"), [])
        [action] = home.pending("ord_1")
        home.approve(action)
        for _ in range(2):
            self.assertEqual((await resume(saved)).final_output, "Refunded 100 cents of ord_1.")
        self.assertEqual(home.refunds("ord_1"), [100])

    async def test_a_standing_approval_runs_each_call_once(self):
        saved = (await ask("ord_2")).to_state().to_string()
        home.approve_all("ord_2")
        for _ in range(2):
            self.assertEqual((await resume(saved)).final_output, "Refunded 100 cents of ord_2.")
        self.assertEqual(home.refunds("ord_2"), [100])

        for id in ("call_1", "call_1", "call_2"):
            self.assertEqual((await ask("ord_standing", id=id)).interruptions, [])
        self.assertEqual(home.refunds("ord_standing"), [100, 100])

    async def test_the_frameworks_own_approval_admits_nothing(self):
        state = await RunState.from_string(agent, (await ask("ord_3")).to_state().to_string())
        state.approve(state.get_interruptions()[0])
        self.assertIn("waits", (await Runner.run(agent, state)).final_output)
        self.assertEqual(home.refunds("ord_3"), [])

    async def test_the_model_hears_of_a_refusal(self):
        saved = (await ask("ord_4")).to_state().to_string()
        home.refuse(*home.pending("ord_4"))
        self.assertIn("refused", (await resume(saved)).final_output)
        self.assertIn("cents", (await ask("ord_4", cents=50001)).final_output)
        self.assertEqual(home.refunds("ord_4"), [])
