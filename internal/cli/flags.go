package cli

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/job"
)

// days is a flag that takes a duration, or a number of days.
type days time.Duration

func (d *days) String() string {
	if *d == 0 {
		return "0" // which help leaves out
	}
	return fmt.Sprintf("%gd", float64(*d)/float64(24*time.Hour))
}

func (d *days) Type() string { return "DURATION" }

func (d *days) Set(text string) error {
	duration, err := job.ParseDuration(text)
	if err != nil {
		return errors.New("write it as 90s, 12h or 30d")
	}
	*d = days(duration)
	return nil
}

// explainFlagError rewords what pflag says of a wrong call.
func explainFlagError(command *cobra.Command, err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && unknown.GetSpecifiedShortnames() == "" {
		var names []string
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			if !flag.Hidden {
				names = append(names, "--"+flag.Name)
			}
		})
		name := "--" + unknown.GetSpecifiedName()
		return fmt.Errorf("unknown flag: %s; %s", name, fault.Suggest(name, names))
	}
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		flag := invalid.GetFlag()
		kinds := map[string]string{"int": "a whole number", "float": "a number", "bool": "no value, or else true or false"}
		if kind := kinds[strings.TrimRight(flag.Value.Type(), "0123456789")]; kind != "" {
			return fmt.Errorf("--%s takes %s, not %s", flag.Name, kind, fault.Quote(invalid.GetValue()))
		}
	}
	return err
}

// choice is a flag that takes one of some words. The first is its default.
type choice struct {
	words []string
	at    int
}

func (c *choice) String() string { return c.words[c.at] }

func (c *choice) Type() string { return "WORD" }

func (c *choice) Set(word string) error {
	for i, valid := range c.words {
		if word == valid {
			c.at = i
			return nil
		}
	}
	return fault.Input("%s", fault.Suggest(word, c.words))
}
