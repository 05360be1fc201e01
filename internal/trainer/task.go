package trainer

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/consort-fl/consort/internal/data"
	"github.com/consort-fl/consort/internal/disk"
	"github.com/consort-fl/consort/internal/tensor"
)

// The kinds of task.
const (
	Init     = "init"
	Train    = "train"
	Evaluate = "evaluate"
)

// Task is one request to a trainer.
type Task struct {
	Kind  string
	Site  string
	Round int
	Seed  int32
	Split data.Split // whose rows it is about
	As    data.Split // that the script is told, if another

	Tensors []*tensor.Part
	Weights []float32
	Trained []float32 // where the reply to training goes

	Mu         float64
	Correction []float32 // as long as the parameters
}

func (t *Task) corrects() bool { return t.Mu > 0 || t.Correction != nil }

// request is a Task as the script gets it: one line of JSON, and a file of tensors.
type request struct {
	Kind     string          `json:"kind"`
	Site     string          `json:"site"`
	Round    int             `json:"round"`
	Seed     int32           `json:"seed"`
	Split    data.Split      `json:"split"`
	Settings json.RawMessage `json:"settings,omitempty"`

	LearningRate float64         `json:"learning_rate"`
	Epochs       int             `json:"epochs,omitempty"`
	Steps        int             `json:"steps,omitempty"`
	BatchSize    int             `json:"batch_size"`
	Optimizer    json.RawMessage `json:"optimizer"`

	Paths  map[data.Split]string `json:"paths"`
	Labels map[data.Split]string `json:"labels"`
	Part   []int64               `json:"part,omitempty"`

	File       string   `json:"file,omitempty"`
	Weights    []placed `json:"weights,omitempty"`
	Indices    *placed  `json:"indices,omitempty"`
	Mu         float64  `json:"mu,omitempty"`
	Correction []placed `json:"correction,omitempty"`
	TakesTurns bool     `json:"takes_turns,omitempty"` // the process may serve other sites too
	ReplyFile  string   `json:"reply_file"`
}

// placed is a tensor within a file.
type placed struct {
	tensor.Part
	Start int64 `json:"start"`
}

func (p *Pool) request(t *process, task *Task) (*request, error) {
	local, held := p.Job.LocalAt(task.Site), p.Sites[task.Site]
	r := &request{
		Kind: task.Kind, Site: task.Site, Round: task.Round, Seed: task.Seed, Split: cmp.Or(task.As, task.Split), Settings: json.RawMessage(p.Job.Model.Settings),
		LearningRate: local.LearningRate(max(0, task.Round-1)), Epochs: local.Epochs, Steps: local.Steps, BatchSize: local.BatchSize, Optimizer: local.Optimizer.JSON(),
		Paths: map[data.Split]string{}, Labels: map[data.Split]string{}, TakesTurns: len(p.Sites) > 1, Mu: task.Mu, ReplyFile: filepath.Join(t.scratch, "reply"),
	}
	name := func(split data.Split, source Source) {
		r.Paths[split], r.Labels[split] = source.Path, source.Labels
	}
	for split, source := range held.Splits {
		name(split, source)
	}
	if name(r.Split, held.Splits[task.Split]); held.Part.Of > 0 {
		r.Part = []int64{held.Part.Number, held.Part.Of}
	}
	if err := r.writeFile(t, task, held.Splits[task.Split].Indices); err != nil {
		return r, fmt.Errorf("cannot be handed its weights (%w); free space in the temporary folder, or set TMPDIR", disk.Cause(err))
	}
	return r, nil
}

func (r *request) writeFile(t *process, task *Task, indices []int32) error {
	file, err := t.files.next(t.scratch)
	if err != nil {
		return err
	}
	r.File = file.Name()
	w := &placer{to: bufio.NewWriterSize(file, 64<<10)}
	for _, part := range task.Tensors {
		r.Weights = append(r.Weights, w.placeValues(*part, part.In(task.Weights)))
		if asFloat := *part; task.Correction != nil && !part.Buffer {
			asFloat.Type = tensor.Float32
			r.Correction = append(r.Correction, w.placeValues(asFloat, part.In(task.Correction)))
		}
	}
	if indices != nil {
		r.Indices = new(w.place(tensor.Part{Type: tensor.Int32, Shape: []int{len(indices)}}))
		w.write(tensor.Bytes(indices))
	}
	return errors.Join(w.to.Flush(), file.Close())
}

// taskFiles are those of a process. The script maps them, and the arrays that it keeps must never change.
// So a file is written again, which is far quicker than making one, only once the script has let go of it.
type taskFiles struct{ current, previous, spare string }

func (f *taskFiles) next(scratch string) (file *os.File, err error) {
	if f.spare == "" {
		file, err = os.CreateTemp(scratch, "task-")
	} else {
		file, err = os.OpenFile(f.spare, os.O_WRONLY, 0)
	}
	if err == nil {
		*f = taskFiles{current: file.Name(), previous: f.current}
	}
	return file, err
}

// settle follows a reply, which says whether the task before it is still in use.
func (f *taskFiles) settle(keepsPrevious bool) {
	if keepsPrevious {
		_ = os.Remove(f.previous) // stopping the process clears what is left
	} else {
		f.spare = f.previous
	}
}

// chunkValues is how many are converted at a time.
const chunkValues = 1 << 18

// placer writes tensors one after another, each aligned for vector instructions. Flush has its error.
type placer struct {
	to *bufio.Writer
	at int64
}

func (w *placer) write(content []byte) {
	_, _ = w.to.Write(content)
	w.at += int64(len(content))
}

func (w *placer) place(part tensor.Part) placed {
	w.write(make([]byte, -w.at&63))
	return placed{part, w.at}
}

func (w *placer) placeValues(part tensor.Part, values []float32) placed {
	where := w.place(part)
	for chunk := range slices.Chunk(values, chunkValues) {
		w.write(tensor.Narrow(chunk, part.Type))
	}
	return where
}
