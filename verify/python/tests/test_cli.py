import fcntl
import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from .support import AT, CASES, PLAIN, PROJECT, ROOT, SUITE, FolderTest, arguments, run

PINNED = ("--root", ROOT, "--at", AT)


def packet(name):
    return SUITE / CASES[name]["packet"]


def spawn(*args, **options):
    command = [sys.executable, "-B", "-m", "countersign_verify", *args]
    return subprocess.run(command, cwd=PROJECT, capture_output=True, check=False, **options)


class CommandTest(FolderTest):
    def test_standard_input(self):
        done = spawn("-", *PINNED, input=PLAIN.read_bytes())
        self.assertEqual((done.returncode, done.stdout.splitlines()[0], done.stderr), (0, b"-: valid", b""))

    def test_a_digest_stands_for_a_file(self):
        file = SUITE / CASES["artifact"]["artifact"]
        digest = "sha256:" + hashlib.sha256(file.read_bytes()).hexdigest()
        for more, code in (([digest], 0), ([ROOT], 1), ([ROOT, "--artifact", file], 2)):
            self.assertEqual(run(packet("artifact"), *PINNED, "--digest", *more).exit, code)

    def test_a_clock_that_is_behind_is_named(self):
        self.assertIn("check the clock", run(PLAIN, "--root", ROOT, "--at", "2020-01-01", "--json").report["message"])

    def test_a_terminal_without_unicode(self):
        done = spawn(self.write("é.jsonl", PLAIN.read_bytes()), *PINNED, env=os.environ | {"PYTHONIOENCODING": "ascii"})
        self.assertEqual(done.returncode, 0)
        self.assertIn(rb"\xe9.jsonl: valid", done.stdout)

    def test_text_cannot_steer_the_terminal(self):
        self.assertFalse(
            "".join(run(*arguments("hostile-text"), "--json").report["action"]["fields"].values()).isprintable()
        )
        self.assertTrue(run(*arguments("hostile-text")).stdout.replace("\n", "").isprintable())

    def test_the_gravest_packet_gives_the_exit_code(self):
        names = []
        for name, code in (("plain", 0), ("rejected", 4), ("no-proofs", 5), ("one-of-two", 1), ("plain", 1)):
            names.append(name)
            result = run(*map(packet, names), *PINNED, "--json")
            self.assertEqual(result.exit, code)
            got = [json.loads(line)["packet"] for line in result.stdout.splitlines()]
            self.assertEqual(got, [str(packet(name)) for name in names])

    def test_spellings(self):
        for args in (
            ("--root", ROOT.removeprefix("sha256:").upper(), PLAIN, "--at", AT),
            (PLAIN, "--root=" + ROOT, "--at=2027-01-04T11:01:10.5+01:00"),
            (PLAIN, *PINNED, PLAIN, "--", PLAIN),
            (PLAIN, "--root", ROOT, "--at", "2030-01-01", "--allow-stale"),
        ):
            with self.subTest(args):
                self.assertEqual(run(*args).exit, 0)

    def test_a_stale_verdict_says_so(self):
        self.assertIn(": valid as of 2027-", run(*arguments("head-expired-but-allowed")).stdout)

    def test_a_stale_packet_is_told_to_refresh(self):
        result = run(PLAIN, "--root", ROOT, "--at", "2030-01-01")
        self.assertIn("countersign refresh PACKET --from FEED --root FINGERPRINT", result.stdout.splitlines()[0])

    def test_the_verdict_says_that_no_witness_was_checked(self):
        self.assertIn("  no witness was checked", run(PLAIN, *PINNED).stdout.splitlines()[:3])

    def test_the_verdict_names_the_witnesses(self):
        name = next(name for name, case in CASES.items() if "witnessPolicy" in case and case["verdict"] == "valid")
        witnessed = run(*arguments(name), "--json").report["witnessed"]
        want = f"  witnessed by {', '.join(witnessed['by'])}, no later than {witnessed['noLaterThan']}"
        self.assertIn(want, run(*arguments(name)).stdout.splitlines()[:3])

    def test_bad_input_names_its_cause_and_gives_no_verdict(self):
        prose = self.write("prose.txt", b"Dear assessor,\n")
        for args, cause in (
            ((PLAIN,), "--root"),
            (PINNED, "PACKET"),
            ((PLAIN, "--root", ROOT[:-1]), "64 hex digits"),
            ((PLAIN, *PINNED, "--at", "2027-02-30"), "not a time"),
            ((PLAIN, *PINNED, "--at", "2027-01-04T10:01:10"), "not a time"),
            ((PLAIN, *PINNED, "--allow"), "--allow"),
            (("-", *PINNED, "--journal", "-"), "standard input"),
            ((PLAIN, self.folder / "absent", *PINNED), "absent: No such file"),
            ((self.folder, *PINNED), "directory"),
            ((PLAIN, prose, *PINNED), "prose.txt: it holds no envelope"),
            ((PLAIN, *PINNED, "--journal", prose), "the journal file"),
            ((PLAIN, *PINNED, "--artifact", ""), "--artifact is empty"),
            ((PLAIN, *PINNED, "--artifact", self.folder / "absent"), "No such file"),
            ((PLAIN, *PINNED, "--state", prose), "not a state file"),
            ((PLAIN, *PINNED, "--state", self.folder / "absent" / "state"), "No such file"),
            ((PLAIN, *PINNED, "--html", self.folder / "absent" / "page.html"), "No such file"),
            ((PLAIN, *PINNED, "--witness-policy", ""), "--witness-policy is empty"),
            ((PLAIN, *PINNED, "--witness-policy", self.folder / "absent"), "No such file"),
            ((PLAIN, *PINNED, "--witness-policy", prose), "the witness policy: line 1"),
            ((PLAIN, *PINNED, "--witness-policy", self.write("empty", b"")), "quorum"),
            (("-", *PINNED, "--witness-policy", "-"), "standard input"),
            ((PLAIN, *PINNED, "--witness-policy", prose, "--html", prose), "--html"),
            ((prose, *PINNED, "--html", prose), "--html"),
        ):
            with self.subTest(args):
                result = run(*args, "--json")
                self.assertEqual((result.exit, result.report["reason"]), (2, "bad_input"))
                self.assertNotIn("verdict", result.report)
                self.assertIn(cause, result.stderr)
        self.assertEqual(prose.read_bytes(), b"Dear assessor,\n")

    def test_state_notices_an_older_journal(self):
        state = self.folder / "state.json"
        self.assertEqual(run(*arguments("revoked-later"), "--state", state).exit, 0)
        seen = state.read_text()
        for saved in (seen.encode(), json.dumps(json.loads(seen), indent=2).replace("\n", "\r\n").encode("utf-16")):
            state.write_bytes(saved)
            self.assertEqual(run(PLAIN, *PINNED, "--state", state, "--json").report["reason"], "journal_rolled_back")
            self.assertEqual(state.read_bytes(), saved)

    def test_state_is_kept_if_its_mark_is_out_of_reach(self):
        saved = (SUITE / CASES["excerpt-state-out-of-reach"]["state"]).read_bytes()
        state = self.write("state.json", saved)
        result = run(*arguments("excerpt-state-out-of-reach"), "--state", state, "--json")
        self.assertEqual((result.report["reason"], state.read_bytes()), ("journal_incomplete", saved))

    def test_state_is_made_even_with_no_head(self):
        state = self.folder / "state.json"
        run(*arguments("no-head"), "--state", state)
        self.assertEqual(json.loads(state.read_bytes()), {"version": 1, "heads": []})

    def test_state_is_locked_while_packets_are_read(self):
        pipe, state = self.folder / "pipe", self.folder / "state.json"
        os.mkfifo(pipe)
        with ThreadPoolExecutor() as pool:
            result = pool.submit(run, pipe, *PINNED, "--state", state)
            with open(pipe, "wb") as writer, open(f"{state}.lock", "ab") as lock:
                with self.assertRaises(BlockingIOError):
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                writer.write(PLAIN.read_bytes())
        self.assertEqual(result.result().exit, 0)

    def test_page(self):
        page = self.folder / "page.html"
        result = run(self.write("<b>.jsonl", packet("one-of-two").read_bytes()), *PINNED, "--html", page)
        self.assertEqual(result.exit, 1)
        html = page.read_text(encoding="utf-8")
        for text in ("&lt;b&gt;.jsonl: invalid (approval_missing)", ROOT, "The packet says"):
            self.assertIn(text, html)
        self.assertNotIn("<b>", html)
