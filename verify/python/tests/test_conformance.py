from .support import CASES, SUITE, FolderTest, arguments, run


class ConformanceTest(FolderTest):
    def test_each_case(self):
        self.assertTrue(CASES)
        for name, case in CASES.items():
            with self.subTest(name):
                args = arguments(name)
                if "state" in case:
                    args += ["--state", self.write("state.json", (SUITE / case["state"]).read_bytes())]
                result = run(*args, "--json")
                self.assertEqual(
                    (result.report.get("verdict"), result.report.get("reason"), result.exit),
                    (case["verdict"], case.get("reason"), case["exit"]),
                )
                self.assertEqual(len(result.report["checks"]), 18)
