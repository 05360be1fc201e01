package cli

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/sim"
)

const setUsage = "replace a key of the job, as `a.b=VALUE`; the value is YAML; may be repeated"

// simulation is the flags of a command that runs a job file in this process.
type simulation struct {
	load     job.Options
	options  sim.Options
	trainers []string
}

func (s *simulation) addFlags(command *cobra.Command, outUsage string) {
	s.addFlagsButResume(command, outUsage)
	command.Flags().BoolVar(&s.options.Resume, "resume", false, "go on with the run in the folder, if there is one")
}

func (s *simulation) addFlagsButResume(command *cobra.Command, outUsage string) {
	flags := command.Flags()
	flags.StringVar(&s.options.Out, "out", "", outUsage)
	addLoadFlags(command, &s.load)
	flags.IntVar(&s.options.Threads, "threads", 0, "use `N` cores (default all); the model is the same with any number")
	flags.BoolVar(&s.options.Overwrite, "overwrite", false, "replace the run in the folder")
}

func addLoadFlags(command *cobra.Command, load *job.Options) {
	command.Flags().StringVar(&load.DataDir, "data-dir", "", "the `DIR` that the job's paths start from (default the job file's folder)")
	command.Flags().StringArrayVar(&load.Set, "set", nil, setUsage)
}

const tensorBoardUsage = "also write TensorBoard's event file into the run folder"

func (s *simulation) addTensorBoard(command *cobra.Command) {
	command.Flags().BoolVar(&s.options.TensorBoard, "tensorboard", false, tensorBoardUsage)
}

func (s *simulation) addTrainers(command *cobra.Command) {
	command.Flags().StringArrayVar(&s.trainers, "trainer", nil, `bind a python model's trainer to a command, as `+"`NAME=COMMAND`"+`; --threads says how many processes run it (default up to 4)`)
}

func (s *simulation) checkThreads(command *cobra.Command) error {
	if command.Flags().Changed("threads") && (s.options.Threads < 1 || s.options.Threads > sim.MostThreads) {
		return fault.Input("--threads must be from 1 to %d; leave it out to use every core", sim.MostThreads)
	}
	return nil
}

func (s *simulation) loadJob(command *cobra.Command, path string) (*job.Job, error) {
	if err := s.checkThreads(command); err != nil {
		return nil, err
	}
	return sim.LoadJob(command.Context(), path, s.load)
}

// chooseFolder defaults --out to the first of runs/NAME, runs/NAME-2, ... that is free or, to resume or replace a run, the last that is taken.
func (s *simulation) chooseFolder(name string, isTaken func(dir string) bool) {
	if s.options.Out != "" {
		return
	}
	name = strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_' {
			return r
		}
		return '-'
	}, name)
	first := filepath.Join("runs", name)
	previous, next := first, first
	for n := 2; isTaken(next); n++ {
		previous, next = next, fmt.Sprint(first, "-", n)
	}
	if s.options.Out = next; s.options.Resume || s.options.Overwrite {
		s.options.Out = previous
	}
}

// explain says how to go on after an interruption.
func (s *simulation) explain(err error) error {
	if !errors.Is(err, sim.ErrInterrupted) {
		return err
	}
	advice := fmt.Sprintf("interrupted; to go on, repeat the command with --out %s --resume", shellWord(s.options.Out))
	if s.options.Overwrite {
		advice += " in place of --overwrite"
	}
	return errors.New(advice)
}
