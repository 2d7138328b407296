// Package cli is the command line, with a file for each command. It calls
// package leveret and what is below it.
package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"
	"github.com/willabides/kongplete"
)

type commands struct {
	Serve         serve         `cmd:"" help:"Run the broker."`
	Check         checkData     `cmd:"" help:"Verify a stopped broker's data directory, or repair it."`
	Restore       restoreBackup `cmd:"" help:"Make a data directory of a backup."`
	ResetPassword resetPassword `cmd:"" help:"Set a lost password in a stopped broker's data directory."`

	Status      status              `cmd:"" help:"Say how a broker is doing."`
	Publish     publish             `cmd:"" help:"Publish messages."`
	Consume     consume             `cmd:"" help:"Take messages from a queue and print them."`
	Route       routeTrace          `cmd:"" help:"Show where a message would go, and why."`
	Events      events              `cmd:"" help:"Show what became of queues, exchanges and virtual hosts."`
	Queue       queueCommands       `cmd:"" help:"List, declare, delete, purge, bind and unbind queues; peek at, move and copy messages."`
	Stream      streamCommands      `cmd:"" help:"List and declare streams; list, set and delete their stored offsets."`
	Exchange    exchangeCommands    `cmd:"" help:"List, declare, delete, bind and unbind exchanges."`
	Binding     bindingCommands     `cmd:"" help:"List bindings."`
	VHost       vhostCommands       `cmd:"" name:"vhost" help:"List, declare and delete virtual hosts."`
	User        userCommands        `cmd:"" help:"List, declare and delete users; change passwords and tags."`
	Permission  permissionCommands  `cmd:"" help:"List, set and delete permissions."`
	Policy      policyCommands      `cmd:"" help:"List, set and delete policies."`
	Limit       limitCommands       `cmd:"" help:"List, set and delete the limits of virtual hosts and users."`
	Parameter   parameterCommands   `cmd:"" help:"List, set and delete global parameters."`
	Connection  connectionCommands  `cmd:"" help:"List and close connections."`
	Channel     channelCommands     `cmd:"" help:"List channels."`
	Consumer    consumerCommands    `cmd:"" help:"List consumers."`
	Definitions definitionsCommands `cmd:"" help:"Export and import definitions."`
	Shovel      shovelCommands      `cmd:"" help:"List, set, restart and delete shovels."`
	Federation  federationCommands  `cmd:"" help:"List and restart federation links; list, set and delete upstreams."`
	Migrate     migrate             `cmd:"" help:"Move a RabbitMQ's definitions and messages here, while its applications run."`
	Backup      takeBackup          `cmd:"" help:"Copy the definitions and messages of a running broker to a file."`
	Cluster     clusterCommands     `cmd:"" help:"List, add and remove a cluster's members; change its leader; recover from a lost majority."`
	Bench       benchmark           `cmd:"" help:"Measure brokers side by side."`
	Completion  completion          `cmd:"" help:"Print what makes a shell complete these commands."`
	Version     showVersion         `cmd:"" help:"Say which build this is."`
}

// A session is what a command runs with.
type session struct {
	ctx            context.Context // ends at SIGINT or SIGTERM
	stdout, stderr io.Writer
	// rest is what a command leaves to run once the parser is gone. A broker
	// would otherwise mark the model of every command in each garbage collection.
	rest func() error
}

const (
	exitFailed = 1
	exitUsage  = 2
)

// Run runs the command that args name, and returns the exit status.
func Run(args []string, stdout, stderr io.Writer) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // so that a second signal ends the process at once
	return run(&session{ctx: ctx, stdout: stdout, stderr: stderr}, args)
}

func run(s *session, args []string) int {
	status, err := parseAndRun(s, args)
	if err == nil && s.rest != nil {
		err = s.rest()
	}
	if err == nil {
		return 0
	}
	_, _ = fmt.Fprintln(s.stderr, "leveret:", printable(strings.ReplaceAll(err.Error(), "\n", "; "))) // nowhere else to say it
	return status
}

// parseAndRun returns the exit status that an error calls for.
func parseAndRun(s *session, args []string) (status int, err error) {
	helped := false
	if len(args) == 0 {
		args = []string{"--help"}
	}
	parser := kong.Must(&commands{},
		kong.Name("leveret"), kong.Description("A message broker that speaks AMQP 0-9-1."),
		kong.Writers(s.stdout, s.stderr), kong.Exit(func(int) { helped = true }),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}), kong.Bind(s),
		kong.DefaultEnvars("LEVERET"), confineVariables(args[0]))
	kongplete.Complete(parser)
	if helped { // a shell asked
		return 0, nil
	}
	command, err := parser.Parse(args)
	if helped {
		return 0, nil
	}
	if err := cmp.Or(checkText(args), withoutPasswords(err)); err != nil {
		return exitUsage, err
	}
	return exitFailed, command.Run(s)
}
