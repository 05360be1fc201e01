package cli

import (
	"context"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/identity"
	"github.com/consort-fl/consort/internal/remote"
)

// patience carries a command over a restart of the coordinator, without keeping a person waiting.
const patience = 3 * time.Second

const caFileUsage = "also trust the authorities in this PEM `FILE`, such as that of a proxy which inspects TLS"

// connection is the flags of a command that calls a coordinator.
type connection struct {
	profile, caFile string
	patience        time.Duration
}

// connected makes a command call a coordinator.
func connected(command *cobra.Command, run func(ctx context.Context, client *remote.Client, args []string) error) *connection {
	c := addConnection(command)
	command.Args = arguments
	command.RunE = func(command *cobra.Command, args []string) error {
		client, err := c.open(command)
		if err != nil {
			return err
		}
		defer client.Close()
		return run(command.Context(), client, args)
	}
	return c
}

func addConnection(command *cobra.Command) *connection {
	c := &connection{patience: patience}
	command.Flags().StringVar(&c.profile, "profile", "", "the account's `FILE` (default $"+remote.ProfileVariable+", else consort/profile in the user's config folder)")
	command.Flags().StringVar(&c.caFile, "ca-file", "", caFileUsage)
	command.Flags().DurationVar(&c.patience, "patience", patience, "")
	command.Flag("patience").Hidden = true // it is for the Python package
	return c
}

func (c *connection) open(command *cobra.Command) (*remote.Client, error) {
	return remote.Open(c.profile, c.caFile, remote.Options{Patience: c.patience, Log: logger(command)})
}

// invitationOf reads an invitation from standard input if it is given as "-", which keeps it out of the list of processes.
func invitationOf(command *cobra.Command, given string) (string, error) {
	if given != "-" {
		return given, nil
	}
	input := command.InOrStdin()
	if isTerminal(input) {
		command.PrintErr("Paste the invitation, and press Enter: ")
		line := make([]byte, identity.MaxInvitationBytes)
		n, err := input.Read(line)
		return string(line[:n]), err
	}
	content, err := io.ReadAll(io.LimitReader(input, identity.MaxInvitationBytes+1))
	if err == nil && len(content) == 0 {
		err = fault.Input("standard input is empty, where the invitation should be; pipe it in, or give it in place of -")
	}
	return decodeText(content), err
}
