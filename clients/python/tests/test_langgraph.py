import json
import unittest

from langchain_core.messages import AIMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command

import home
from with_langgraph import refund

RESUME = Command(resume=True)


def setUpModule():
    home.create()
    home.approve_all("ord_standing*")


def scripted(state):
    """Refunds each order in the prompt, and then says what the tool last said."""
    last = state["messages"][-1]
    if isinstance(last, ToolMessage):
        return {"messages": [AIMessage(last.content)]}
    calls = [
        {"name": "refund", "id": f"call_{n}", "args": {"order": order, "cents": 100}}
        for n, order in enumerate(json.loads(last.content))
    ]
    return {"messages": [AIMessage("", tool_calls=calls)]}


class Example(unittest.TestCase):
    def setUp(self):
        builder = StateGraph(MessagesState).add_node("model", scripted).add_node("tools", ToolNode([refund]))
        builder.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
        self.graph = builder.compile(checkpointer=InMemorySaver())
        self.thread = {"configurable": {"thread_id": "1"}}

    def ask(self, *orders):
        paused = self.graph.invoke({"messages": [("user", json.dumps(orders))]}, self.thread)
        return paused["__interrupt__"][0].value

    def test_a_checkpoint_that_is_resumed_twice_acts_once(self):
        action = self.ask("ord_1")
        saved = self.graph.get_state(self.thread).config
        self.assertEqual(self.graph.invoke(RESUME, self.thread)["__interrupt__"][0].value, action)
        self.assertEqual(home.pending("ord_1"), [action])
        self.assertEqual(home.refunds("ord_1"), [])
        home.approve(action)
        for command, config in ((RESUME, self.thread), (RESUME, saved), (None, saved)):
            self.assertEqual(self.graph.invoke(command, config)["messages"][-1].content, "Refunded 100 cents of ord_1.")
        self.assertEqual(home.refunds("ord_1"), [100])

    def test_a_node_that_restarts_does_not_repeat_what_a_standing_approval_admitted(self):
        action = self.ask("ord_standing", "ord_standing", "ord_2")
        self.assertEqual(home.refunds("ord_standing"), [100, 100])
        home.approve(action)
        self.graph.invoke(RESUME, self.thread)
        self.assertEqual(home.refunds("ord_standing"), [100, 100])
        self.assertEqual(home.refunds("ord_2"), [100])

    def test_the_model_hears_of_a_refusal(self):
        home.refuse(self.ask("ord_3"))
        self.assertIn("refused", self.graph.invoke(RESUME, self.thread)["messages"][-1].content)
        self.assertEqual(home.refunds("ord_3"), [])
