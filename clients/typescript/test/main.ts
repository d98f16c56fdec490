// Installs the packed library in an empty folder, makes a home there, and runs the tests as a user's program.
import { execFileSync, spawnSync } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, readdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";

const source = resolve(import.meta.dirname, "../..");
const folder = mkdtempSync(join(tmpdir(), "countersign-"));
const env = { PATH: join(folder, "bin") + delimiter + (process.env.PATH ?? ""), HOME: join(folder, "empty") };

function run(cwd: string, env: NodeJS.ProcessEnv, program: string, ...argv: string[]): string {
  return execFileSync(program, argv, { cwd, env, encoding: "utf8", stdio: "pipe" }).trim();
}

function install(): void {
  const program = join(folder, "bin/countersign");
  if (process.env.COUNTERSIGN_BIN) symlinkSync(resolve(process.env.COUNTERSIGN_BIN), program);
  else run(source, process.env, "go", "build", "-o", program, "../../cmd/countersign");

  run(source, process.env, "npm", "pack", "--pack-destination", folder);
  writeFileSync(join(folder, "package.json"), '{"type": "module"}');
  const tarballs = readdirSync(folder).filter((name) => name.endsWith(".tgz"));
  run(folder, env, "npm", "install", "--offline", "--no-audit", "--no-fund", "--no-update-notifier", ...tarballs);
  for (const name of ["@anthropic-ai", "@langchain", "@openai", "ai", "zod"]) {
    symlinkSync(join(source, "node_modules", name), join(folder, "node_modules", name));
  }
  for (const name of ["examples", "test"]) cpSync(join(source, "build", name), join(folder, name), { recursive: true });
}

/** Makes a home with the manual's policy, a repository that a gateway merges in, and a standing approval. */
function makeHome(): string {
  const author = ["-c", "user.name=A", "-c", "user.email=a@example.com"];
  const git = (...argv: string[]) => run(folder, env, "git", "-C", "repo", ...author, ...argv);
  git("init", "-b", "main");
  git("commit", "--allow-empty", "-m", "First");
  git("switch", "-c", "feature");
  writeFileSync(join(folder, "repo/file"), "text\n");
  git("add", "file");
  git("commit", "-m", "Second");
  git("clone", "--bare", ".", "../repo.git");

  const unlocked = { ...env, COUNTERSIGN_PASSPHRASE: "a long passphrase" };
  const root = (...argv: string[]) => run(folder, unlocked, "countersign", ...argv);
  run(folder, env, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "alice");
  const fingerprint = root("init", "--encrypt", "--approver", "alice=alice.pub", "--repo", join(folder, "repo.git"));
  cpSync(join(folder, ".countersign/policy.yaml"), join(folder, "policy/merges.yaml"));
  cpSync(join(source, "examples/policy.yaml"), join(folder, "policy/refunds.yaml"));
  root("policy", "publish", "policy");
  const scope = ["--binding", "refunds", "--match", "order=ord_standing_*", "--for", "1h"];
  root("approve", "--standing", ...scope, "--key", "alice", "--yes");
  return fingerprint;
}

try {
  for (const name of ["bin", "empty", "repo"]) mkdirSync(join(folder, name));
  writeFileSync(join(folder, "refunds.txt"), "");
  install();
  const known = { ...env, ROOT: makeHome(), SOURCE: source };
  const all = readdirSync(join(folder, "test")).filter((name) => name.endsWith(".test.js"));
  const files = all.filter((name) => name.includes(process.argv[2] ?? "")).map((name) => join("test", name));
  const argv = ["--test", "--test-reporter=spec", "--test-concurrency=2", "--test-timeout=300000", ...files];
  process.exitCode = spawnSync(process.execPath, argv, { cwd: folder, env: known, stdio: "inherit" }).status ?? 1;
} finally {
  rmSync(folder, { recursive: true, force: true });
}
