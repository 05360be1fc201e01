package cli

import (
	"cmp"
	"context"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/remote"
	"github.com/consort-fl/consort/internal/wire"
)

func modelCommand() *cobra.Command {
	return group("model", "List, fetch, share and delete the models of finished jobs", modelListCommand(), modelGetCommand(),
		readerCommand("grant", "Let another account fetch a job's model", true, "%s may now fetch the model of %s."),
		readerCommand("withdraw", "Take back what grant has allowed", false, "%s has no grant for the model of %s. A copy that it has fetched stays where it is."),
		modelDeleteCommand())
}

func readerCommand(use, short string, mayRead bool, done string) *cobra.Command {
	command := &cobra.Command{Use: use + " ID ACCOUNT", Short: short, Example: "  consort model " + use + " heart-x7k2pq auditor"}
	connected(command, func(ctx context.Context, client *remote.Client, args []string) error {
		if _, err := client.Jobs.SetReader(ctx, &wire.SetReaderRequest{JobId: args[0], Account: args[1], MayRead: mayRead}); err != nil {
			return err
		}
		return say(command, done, args[1], args[0])
	})
	return command
}

func modelListCommand() *cobra.Command {
	type view struct {
		ID      string    `json:"id"`
		Name    string    `json:"name"`
		Owner   string    `json:"owner"`
		Created time.Time `json:"created"`
		Bytes   int64     `json:"size"`
		SHA256  string    `json:"file_sha256"`
		Readers []string  `json:"readers,omitempty"`
	}
	command := &cobra.Command{Use: "list", Short: "List the models that this account may fetch", Example: "  consort model list"}
	show := addJSON(command)
	connected(command, func(ctx context.Context, client *remote.Client, _ []string) error {
		response, err := client.Jobs.ListModels(ctx, &wire.ListModelsRequest{})
		if err != nil {
			return err
		}
		views, t := []view{}, wordTable("id", "name", "owner", "finished", "size", "granted to")
		for _, m := range response.Models {
			views = append(views, view{m.JobId, m.JobName, m.Owner, timeOf(m.Created), m.File.GetSize(), m.File.GetSha256(), m.Readers})
			t.add(m.JobId, m.JobName, m.Owner, moment(timeOf(m.Created)), byteSize(m.File.GetSize()), fault.List(m.Readers))
		}
		return show(views, t.orElse("There is no model yet."))
	})
	return command
}

func modelGetCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "get ID",
		Short:   "Fetch a job's model",
		Long:    "Fetch a job's model. Its owner, admins, members and those granted it may; a site gives --profile DIR/site.profile.",
		Example: "  consort model get heart-x7k2pq -o heart.safetensors",
	}
	output := command.Flags().StringP("output", "o", "", "the `FILE` to write (default ID.safetensors)")
	overwrite := command.Flags().Bool("overwrite", false, "replace another file of that name")
	connected(command, func(ctx context.Context, client *remote.Client, args []string) error {
		file, err := client.FindModel(ctx, args[0])
		if err != nil {
			return err
		}
		path := cmp.Or(*output, args[0]+".safetensors")
		if info, err := os.Stat(path); err == nil && (!info.Mode().IsRegular() || !*overwrite && !holds(path, file)) {
			return existsAlready(path)
		}
		if err := writeOutput(path, func(w io.Writer) error { return client.Download(ctx, args[0], file, w) }); err != nil {
			return err
		}
		return say(command, "The model is in %s.", fault.Printable(path))
	})
	return command
}

func describeFile(path string) (*wire.Blob, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return wire.Describe(file)
}

func holds(path string, blob *wire.Blob) bool {
	held, err := describeFile(path)
	return err == nil && held.Sha256 == blob.GetSha256()
}

func modelDeleteCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "delete ID",
		Short:   "Delete a job's model and summary at the coordinator",
		Long:    "Delete a job's model and summary at the coordinator. The ledger keeps its hash, and copies that were fetched stay where they are.",
		Example: "  consort model delete heart-x7k2pq",
	}
	connected(command, func(ctx context.Context, client *remote.Client, args []string) error {
		if _, err := client.Jobs.DeleteModel(ctx, &wire.DeleteModelRequest{JobId: args[0]}); err != nil {
			return err
		}
		return say(command, "Deleted the model of %s.", args[0])
	})
	return command
}
