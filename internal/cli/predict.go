package cli

import (
	"encoding/csv"
	"runtime"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/model"
	"github.com/consort-fl/consort/internal/run"
)

func predictCommand() *cobra.Command {
	var keep []string
	var reading func() (job.Reading, error)
	command := &cobra.Command{
		Use:   "predict MODEL FILE",
		Short: "Print a model's prediction for each row of a file",
		Long: `Print a model's prediction for each row of a file, as CSV.

The columns are "prediction", then "p_<class>" with each class's probability.
Any that --keep names come before them; for images, --keep file gives the paths.
Under the hinge or squared loss these only rank, and a warning says so.
The file is read as the training files were: its columns may come in any order,
and those that the model does not use, a label among them, are ignored.
Either may be a URL. A file of any size takes little memory.`,
		Example: "  consort predict runs/clinics/model.safetensors examples/clinics/new-patients.csv > risks.csv",
		Args:    arguments,
		RunE: func(command *cobra.Command, args []string) error {
			settings, err := reading()
			if err != nil {
				return err
			}
			m, err := model.Load(command.Context(), args[0])
			if err != nil {
				return err
			}
			return predict(command, m, model.File{Source: job.File(args[1]), Reading: settings, Keep: keep})
		},
	}
	command.Flags().StringArrayVar(&keep, "keep", nil, "a `COLUMN` of the file, such as an id, to print beside each prediction; repeat it for more")
	reading = addReading(command)
	return command
}

func predict(command *cobra.Command, m *model.Model, file model.File) error {
	out, header := csv.NewWriter(command.OutOrStdout()), append(slices.Clone(file.Keep), "prediction")
	for _, class := range m.Schema.Classes {
		header = append(header, "p_"+class)
	}
	var cells []string
	notes, err := m.PredictSource(command.Context(), file, runtime.GOMAXPROCS(0), func(p model.Prediction) error {
		if cells == nil { // only now, so that a file that does not fit gives no output at all
			_ = out.Write(run.AppendCells(nil, header...)) // the next write has its error too
		}
		if cells = run.AppendCells(cells[:0], p.Kept...); p.Probabilities == nil {
			cells = append(cells, strconv.FormatFloat(p.Value, 'g', 10, 64))
		} else {
			cells = run.AppendCells(cells, p.Class)
		}
		for _, probability := range p.Probabilities {
			cells = append(cells, strconv.FormatFloat(probability, 'g', 8, 64))
		}
		return out.Write(cells)
	})
	warnOf(command, notes)
	if out.Flush(); err == nil {
		err = out.Error()
	}
	return err
}
