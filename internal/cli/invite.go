package cli

import (
	"context"
	"fmt"
	"log/slog"
	"net/url"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/text/unicode/norm"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/consort-fl/consort/internal/coordinator"
	"github.com/consort-fl/consort/internal/identity"
	"github.com/consort-fl/consort/internal/remote"
	"github.com/consort-fl/consort/internal/wire"
)

func inviteCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "invite NAME",
		Short: "Invite a site, a user or a shard",
		Long: `Print an invitation: one line that holds the coordinator's address, the pin of its
certificate, and a secret that works once. Send it over a channel that you trust.

Inviting a name again voids its earlier invitation.`,
		Example: "  consort invite zurich\n  consort invite alice --role user --expires 24h",
	}
	role := &choice{words: identity.Roles}
	command.Flags().Var(role, "role", "the account's `ROLE`: site, user, admin or shard")
	lifetime := days(coordinator.DefaultInvitationLifetime)
	command.Flags().Var(&lifetime, "expires", "how long the invitation works, as a `DURATION` such as 12h or 30d")
	connected(command, func(ctx context.Context, client *remote.Client, args []string) error {
		response, err := client.Accounts.Invite(ctx, &wire.InviteRequest{Name: norm.NFC.String(args[0]), Role: role.String(), Lifetime: durationpb.New(time.Duration(lifetime))})
		if err != nil {
			return err
		}
		invitation, err := identity.ParseInvitation(response.Invitation)
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintln(command.OutOrStdout(), response.Invitation); err != nil {
			return err
		}
		use := invitation.Command() + " INVITATION" + map[string]string{identity.Site: " --dir DIR --data NAME=FILE", identity.Shard: " --dir DIR --listen HOST:PORT"}[invitation.Role]
		fmt.Fprintf(at(command, slog.LevelInfo), "It works once, until %s. Have %s run:\n  %s\n", moment(response.Expires.AsTime()), invitation.Name, use)
		if address, _ := url.Parse(invitation.URL); identity.IsLoopback(address.Hostname()) {
			fmt.Fprintf(at(command, slog.LevelInfo), "It leads to %s, so it works only on this machine; see --listen and --url of \"consort serve\".\n", invitation.URL)
		}
		return nil
	})
	return command
}
