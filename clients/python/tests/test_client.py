import asyncio
import enum
import json
import os
import pickle
import re
import subprocess
import sys
import threading
import unittest
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from unittest.mock import AsyncMock, Mock

import countersign
import home
import payments
from countersign import Countersign, CountersignError, Refused, Waiting

client = Countersign()
STANDING = {"order": "ord_standing", "cents": 1}

GATEWAY_TOOL = """tools:
  - id: ship
    class: irreversible
    target:
      kind: http
      write: {method: POST, url: "URL", json: {order: "${order}"}}
      read: {url: "URL/${order}", fields: {order: /order}}
"""
GATEWAY_BINDING = """  - {id: shipping, version: 1, capabilities: [ship], subject: {order: ord_*}}
"""


class Warehouse(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.shipped.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.do_GET()

    def do_GET(self):
        self.send_response(200 if self.server.shipped else 404)
        self.end_headers()
        self.wfile.write(json.dumps(self.server.shipped[-1] if self.server.shipped else {}).encode())

    def log_message(self, *args):
        pass


def setUpModule():
    Gateway.server = server = unittest.enterModuleContext(HTTPServer(("127.0.0.1", 0), Warehouse))
    server.shipped = []
    threading.Thread(target=server.serve_forever).start()
    unittest.addModuleCleanup(server.shutdown)

    url = f"http://127.0.0.1:{server.server_port}/shipments"
    policy = (home.EXAMPLES / "policy.yaml").read_text().replace("tools:\n", GATEWAY_TOOL.replace("URL", url))
    Gateway.root = home.create(policy + GATEWAY_BINDING)
    with open(".countersign/config.yaml", "a") as config:
        print(f"targets: {{http: [{{url: '{url}'}}]}}", file=config)
    home.approve_all("ord_standing*")


class Case(unittest.IsolatedAsyncioTestCase):
    def fails(self, kind, function, *args, **kwargs):
        with self.assertRaises(CountersignError) as caught:
            function(*args, **kwargs)
        self.assertEqual(caught.exception.kind, kind, caught.exception)
        self.assertIs(type(caught.exception), {"waiting": Waiting, "refused": Refused}.get(kind, CountersignError))
        return caught.exception


class Manual(Case):
    def test_the_package_is_an_installed_and_typed_one(self):
        package = Path(countersign.__file__).parent
        self.assertNotEqual(package.parent, home.EXAMPLES.parent)
        self.assertTrue((package / "py.typed").exists())

    def test_its_code_is_the_examples(self):
        page = (home.EXAMPLES.parents[2] / "docs/python.md").read_text()
        names = ("policy.yaml", "refund.py", "with_openai_agents.py", "with_langgraph.py")
        shown = re.findall(r"```(?:python|yaml)\n(.*?)```", page, re.DOTALL)
        self.assertEqual(shown, [(home.EXAMPLES / name).read_text() for name in names])

    def test_the_first_example_runs_once_across_processes(self):
        def run():
            return subprocess.check_output([sys.executable, home.EXAMPLES / "refund.py"], text=True).strip()

        action = run()
        self.assertEqual((run(), home.refunds("ord_1001")), (action, []))
        home.approve(action)
        self.assertEqual([run(), run()], ["Refunded 4250 cents of ord_1001."] * 2)
        self.assertEqual(home.refunds("ord_1001"), [4250])


class Gateway(Case):
    def test_a_call_runs_once_and_leaves_a_packet(self):
        order = {"order": "ord_1"}
        action = self.fails("waiting", client.call, "ship", order, id="a").action
        home.approve(action)
        first, second = client.call("ship", order, id="a"), client.call("ship", order, id="a")
        self.assertEqual(
            (first.action, first.by, first.outcome, first.repeated), (action, "gateway", "confirmed", False)
        )
        self.assertEqual((second.repeated, second.reply), (True, first.reply))
        self.assertIn("ord_1", first.reply)
        self.assertEqual(self.server.shipped, [order])
        Path("packet.jsonl").write_bytes(client.packet(action))
        home.operate("verify", "packet.jsonl", "--root", self.root)

    def test_a_function_cannot_stand_in_for_the_gateway(self):
        function = Mock()
        self.fails("refused", client.perform, "ship", {"order": "ord_2"}, function)
        function.assert_not_called()


class Decisions(Case):
    def test_propose_wait_and_perform_share_one_action(self):
        arguments = {"order": "ord_1", "cents": 5}
        status = client.propose("refund", arguments, id="--a b")
        self.assertEqual((status.state, status.approvers), ("waiting", ("alice",)))
        self.fails("waiting", client.wait, status.action, timeout=0)
        waiting = self.fails("waiting", client.perform, "refund", arguments, payments.refund, id="--a b", wait=0.01)
        copy = pickle.loads(pickle.dumps(waiting))
        self.assertEqual((copy.action, copy.approvers, str(copy)), (status.action, ("alice",), str(waiting)))
        home.approve(status.action)
        self.assertEqual(client.wait(status.action).state, "ready")
        for repeated in (False, True):
            result = client.perform("refund", arguments, payments.refund, id="--a b")
            self.assertEqual((result.action, result.by, result.repeated), (status.action, "host", repeated))
        self.assertEqual(home.refunds("ord_1"), [5])
        self.fails("waiting", client.perform, "refund", {**arguments, "cents": 6}, payments.refund, id="--a b")

    def test_a_refusal(self):
        arguments = {"order": "ord_2", "cents": 5}
        action = client.propose("refund", arguments, id="a").action
        home.refuse(action)
        self.fails("refused", client.wait, action)
        refused = self.fails("refused", client.perform, "refund", arguments, payments.refund, id="a")
        self.assertEqual((refused.action, refused.reason), (action, "action_refused"))
        self.assertEqual(home.refunds("ord_2"), [])

    async def test_a_call_that_waits_gets_the_arguments_that_were_approved(self):
        arguments = {"order": "ord_3", "cents": 5, "notes": ["small"]}
        action = client.propose("refund", arguments, id="a").action
        function = AsyncMock(return_value=None)
        call = asyncio.create_task(client.aperform("refund", arguments, function, id="a", wait=True))
        await asyncio.sleep(0)
        arguments["notes"].append("added later")
        await asyncio.to_thread(home.approve, action)
        await call
        function.assert_awaited_once_with(order="ord_3", cents=5, notes=["small"])

    def test_calls_at_the_same_time_run_once(self):
        arguments = {"order": "ord_standing_race", "cents": 5}
        with ThreadPoolExecutor() as pool:
            results = list(pool.map(lambda _: client.perform("refund", arguments, payments.refund, id="a"), range(4)))
        self.assertEqual(sorted(result.repeated for result in results), [False, True, True, True])
        self.assertEqual(home.refunds("ord_standing_race"), [5])


class Arguments(Case):
    def test_defaults_and_extra_names_are_approved_and_what_is_omitted_is_not(self):
        class Till:
            @client.guard("refund", omit=["self"])
            def refund(self, order, cents=7, **rest):
                return self, order, cents, rest

        till, note = Till(), "é\n'$(x)' \U0001f600"
        action = self.fails("waiting", till.refund, "ord_4", note=note).action
        self.assertEqual(client.show(action)["arguments"], {"order": "ord_4", "cents": 7, "note": note})
        home.approve(action)
        self.assertEqual(till.refund(cents=7, order="ord_4", note=note), (till, "ord_4", 7, {"note": note}))

    def test_what_json_would_change_runs_nothing(self):
        function, circle = Mock(), []
        circle.append(circle)
        member = enum.StrEnum("Colour", "red").red
        for value in ((1,), {1: 2}, [{"a": member}], Decimal(1), b"x", float("nan"), "\ud83d\ude00", 2**53 + 1, circle):
            with self.subTest(ascii(value)):
                self.fails("mistaken", client.perform, "refund", {**STANDING, "extra": value}, function)
        self.fails("mistaken", client.perform, "refund", {**STANDING, "extra": "x" * 17_000_000}, function)
        self.fails("mistaken", client.perform, "--help", STANDING, function)
        function.assert_not_called()

    def test_a_missing_id_runs_nothing(self):
        @client.guard("refund", id="call")
        def refund(call, order, cents):
            self.fail("it ran")

        for id in (None, "", "a\0b"):
            self.fails("mistaken", refund, id, **STANDING)

    def test_what_cannot_be_guarded_is_refused_at_once(self):
        for function, options in (
            (lambda *values: None, {}),
            (lambda: (yield), {}),
            (lambda order: None, {"id": "call"}),
            (lambda order: None, {"omit": ["context"]}),
        ):
            self.assertRaises(TypeError, client.guard("refund", **options), function)
        self.assertRaises(TypeError, client.guard, payments.refund)
        self.assertRaises(TypeError, client.perform, "refund", STANDING, AsyncMock())
        self.assertRaises(TypeError, client.perform, "refund", STANDING, lambda **_: asyncio.sleep(0))


class Outcomes(Case):
    def test_a_function_that_raised_is_not_run_again(self):
        function = Mock(side_effect=KeyError("no such order"))
        self.assertRaises(KeyError, client.perform, "refund", STANDING, function, id="raises")
        again = self.fails("unconfirmed", client.perform, "refund", STANDING, function, id="raises")
        self.assertIn("no such order", str(again))
        function.assert_called_once()

    def test_any_reply_is_a_success(self):
        for n, (reply, kept) in enumerate(
            (({"paid": Decimal("1.50")}, {"paid": "1.50"}), (float("nan"), "nan"), (2**70 + 1, 2**70 + 1), (None, None))
        ):
            function = Mock(return_value=reply)
            self.assertIs(client.perform("refund", STANDING, function, id=f"reply {n}").reply, reply)
            self.assertEqual(client.perform("refund", STANDING, function, id=f"reply {n}").reply, kept)
            function.assert_called_once()

    async def test_an_async_function_with_a_long_reply(self):
        @client.guard("refund", id="call")
        async def refund(call, order, cents):
            return payments.refund(order, cents) * 3000

        first = await refund("a", "ord_standing_async", 5)
        self.assertEqual(await refund("a", "ord_standing_async", 5), first)
        self.assertEqual(home.refunds("ord_standing_async"), [5])

    async def test_a_function_that_was_interrupted_is_not_run_again(self):
        cancelled = AsyncMock(side_effect=asyncio.CancelledError)
        with self.assertRaises(asyncio.CancelledError):
            await client.aperform("refund", STANDING, cancelled, id="cancelled")
        interrupted = Mock(side_effect=KeyboardInterrupt)
        self.assertRaises(KeyboardInterrupt, client.perform, "refund", STANDING, interrupted, id="interrupted")
        for id in ("cancelled", "interrupted"):
            refused = self.fails("refused", client.perform, "refund", STANDING, interrupted, id=id)
            self.assertEqual(refused.reason, "action_spent")
        interrupted.assert_called_once()


class BrokenProgram(Case):
    def program(self, script):
        Path("broken").write_text(f"#!/bin/sh\n{script}\n")
        os.chmod("broken", 0o700)
        return Countersign(program="./broken")

    async def test_nothing_but_an_admission_runs_the_function(self):
        for script in (
            "exit 0",
            "echo panic >&2; exit 2",
            "kill -9 $$",
            "echo admitted",
            "echo '[true]'",
            """echo '{"admitted":true}'""",
            """echo '{"action":"a","admitted":"false"}'""",
            """printf '{"action":"a","admitted":true}'""",
            """echo '{"action":"a","by":"host","outcome":"succeeded"}'""",
        ):
            with self.subTest(script):
                broken, function, coroutine = self.program(script), Mock(), AsyncMock()
                self.fails("unreachable", broken.perform, "refund", STANDING, function)
                with self.assertRaises(CountersignError):
                    await broken.aperform("refund", STANDING, coroutine)
                function.assert_not_called()
                coroutine.assert_not_called()

    def test_a_crash_after_the_admission_says_that_the_function_ran(self):
        broken = self.program("""echo '{"action":"a","admitted":true}'; kill -9 $$""")
        error = self.fails("unconfirmed", broken.perform, "refund", STANDING, Mock())
        self.assertIn("the function ran", str(error))

    def test_a_missing_program_or_home(self):
        error = self.fails("unreachable", Countersign(program="./absent").perform, "refund", STANDING, Mock())
        self.assertIn("PATH", str(error))
        self.fails("mistaken", Countersign("absent").perform, "refund", STANDING, Mock())
