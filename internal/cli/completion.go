package cli

import (
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/consort-fl/consort/internal/job"
)

// choices finds the values in a flag's usage that has ": a, b or c".
var choices = regexp.MustCompile(`: (\w+(?:, \w+)* or \w+)`)

// WordsOf lists a flag's values, if it has only a few.
func WordsOf(flag *pflag.Flag) []string {
	if c, ok := flag.Value.(*choice); ok {
		return c.words
	} else if placeholder, _ := pflag.UnquoteUsage(flag); placeholder == "METRIC" {
		return job.RankingMetricsOf("")
	} else if match := choices.FindStringSubmatch(flag.Usage); match != nil {
		return strings.Fields(strings.NewReplacer(",", "", " or ", " ").Replace(match[1]))
	}
	return nil
}

// completeFromUsage tells shells what the help already says: which flags take a folder or one of some words, and which argument a job file.
func completeFromUsage(command *cobra.Command) {
	command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if words := WordsOf(flag); words != nil {
			_ = command.RegisterFlagCompletionFunc(flag.Name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
		} else if placeholder, _ := pflag.UnquoteUsage(flag); placeholder == "DIR" {
			_ = cobra.MarkFlagDirname(command.LocalFlags(), flag.Name)
		}
	})
	switch names := strings.Fields(command.Use)[1:]; {
	case len(names) == 0 || names[0] == "ID" || names[0] == "NAME":
		command.ValidArgsFunction = cobra.NoFileCompletions
	case names[0] == "JOB":
		command.ValidArgsFunction = cobra.FixedCompletions([]string{"yaml", "yml", "json"}, cobra.ShellCompDirectiveFilterFileExt)
	}
	for _, inner := range command.Commands() {
		completeFromUsage(inner)
	}
}
