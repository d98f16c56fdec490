package cli

import "github.com/spf13/cobra"

type section struct {
	title    string
	commands []*cobra.Command
}

// sections lists every command, as the help shows them.
func (a *app) sections() []section {
	return []section{
		{"Getting started", []*cobra.Command{
			a.demoCommand(),
			a.initCommand(),
			a.VersionCommand(),
		}},
		{"Acting", []*cobra.Command{
			a.proposeCommand(),
			a.runCommand(),
			a.waitCommand(),
			a.callCommand(),
			a.guardCommand(),
			a.recoverCommand(),
			a.mcpCommand(),
			a.hookCommand(),
			a.grantCommand(),
			a.workCommand(),
		}},
		{"Deciding", []*cobra.Command{
			a.pendingCommand(),
			a.showCommand(),
			a.approveCommand(),
			a.refuseCommand(),
			a.holdCommand(),
			a.escalateCommand(),
			a.submitCommand(),
			a.inboxCommand(),
			a.releaseCommand(),
			a.suspendCommand(),
			a.unsuspendCommand(),
		}},
		{"History and health", []*cobra.Command{
			a.statusCommand(),
			a.logCommand(),
		}},
		{"Evidence", []*cobra.Command{
			a.offline().VerifyCommand(),
			a.refreshCommand(),
			a.exportCommand(),
			a.offline().AuditCommand(),
			a.offline().ExtractCommand(),
			a.reconcileCommand(),
			a.journalCommand(),
			a.attestCommand(),
			a.bundleCommand(),
			a.imageCommand(),
		}},
		{"Running it for a team", []*cobra.Command{
			a.teamCommand(),
			a.serveCommand(),
			a.joinCommand(),
			a.doctorCommand(),
		}},
		{"Trust and policy", []*cobra.Command{
			a.keyCommand(),
			a.rootKeyCommand(),
			a.revokeCommand(),
			a.ledgerCommand(),
			a.policyCommand(),
		}},
	}
}
