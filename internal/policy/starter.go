package policy

import (
	"fmt"
	"strconv"
	"strings"
)

const starterHead = `# After an edit, raise the binding's version and run: countersign policy publish
schema_version: 1

# What an actor can ask for. Nothing here is admitted without a binding.
tools:
  - id: git.merge
%s

`

const starterBinding = `gatedPermission:
  id: merge
  version: 1
  capabilities: [git.merge]
  subject:
    repo: # exactly these
%s    # base: main|release/*
  gate:
    mode: accountable-human
    threshold: %d # different approvers
    decisions: exact # "standing" lets one decision admit a class of merges
`

// Starter returns a policy that admits git.merge on exactly these repositories,
// on exact decisions by so many approvers. With none, it admits nothing.
func Starter(repos []string, threshold int) []byte {
	return starter("    target: git.merge", repos, threshold)
}

// QueueStarter is [Starter] with a merge queue.
func QueueStarter(repos []string, threshold int) []byte {
	return starter(queueTarget, repos, threshold)
}

const queueTarget = `    target:
      kind: git.merge
      queue: true # an approval outlasts other merges, if its change stays the same
      method: merge # or squash, or rebase`

func starter(target string, repos []string, threshold int) []byte {
	var list strings.Builder
	for _, repo := range repos {
		// YAML reads Go's escapes, and a list has no wildcards.
		fmt.Fprintf(&list, "      - %s\n", strconv.Quote(repo))
	}
	if len(repos) > 0 {
		return fmt.Appendf(nil, starterHead+starterBinding, target, &list, max(threshold, 1))
	}
	text := fmt.Sprintf(starterHead, target) + "# To admit merges, remove the marks below and name a repository.\n"
	for line := range strings.Lines(fmt.Sprintf(starterBinding, "      - /path/to/repository\n", max(threshold, 1))) {
		text += "# " + line
	}
	return []byte(text)
}
